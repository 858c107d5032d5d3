"""The typed form of a unit: functions as basic blocks of operations, with locals in SSA form."""
