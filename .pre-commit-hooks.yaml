# Give the rule flags as `args`, or put the rules in memshift.toml. See docs/hooks.md.
- id: memshift-check
  name: memshift check
  description: Reject code that the configured memshift rules would change.
  entry: memshift check
  language: python
  files: &sources '\.([chCH]|cc|hh|[ch]pp|[ch]xx|[ch]\+\+|inc|inl|ipp|tcc|cu|cuh|hip|cl|clh|ocl|opencl|py)$'
  # One run analyses the whole project, and is parallel itself.
  require_serial: true

- id: memshift-fix
  name: memshift fix
  description: Rewrite that code, with whatever it bears on in other files.
  entry: memshift check --fix
  language: python
  files: *sources
  require_serial: true
