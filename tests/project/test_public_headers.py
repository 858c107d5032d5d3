import pytest

from memshift.project.load import load_project
from project.layout import write

FILES = dict.fromkeys(("include/api.h", "include/sub/deep.h", "src/private.h", "src/a.c"), "")
API = {"include/api.h"}
BOTH = {"include/api.h", "include/sub/deep.h"}

CMAKE = {
    "nothing installed": ("add_library(x src/a.c include/api.h)", set()),
    "files": ("INSTALL (FILES README include/api.h DESTINATION include)", API),
    "comments": ("# install(FILES src/private.h)\n#[[\ninstall(FILES src/private.h)]]", set()),
    "variables": (
        'set(H "${PROJECT_SOURCE_DIR}/include/api.h")\nlist(APPEND H include/sub/deep.h)\n'
        "install(FILES ${H} TYPE INCLUDE)",
        BOTH,
    ),
    "both branches": (
        "if(A)\nset(H include/api.h)\nelse()\nset(H include/sub/deep.h)\nendif()\n"
        "install(FILES ${H} DESTINATION i)",
        BOTH,
    ),
    "loop": ("foreach(n api)\ninstall(FILES include/${n}.h DESTINATION i)\nendforeach()", API),
    "glob": ("file(GLOB H include/*.h)\ninstall(FILES ${H} DESTINATION i)", API),
    "deep glob": ("file(GLOB_RECURSE H include/*.h)\ninstall(FILES ${H} DESTINATION i)", BOTH),
    "folder": ("install(DIRECTORY include/ DESTINATION i)", BOTH),
    "folder with exclusion": (
        'install(DIRECTORY include DESTINATION i FILES_MATCHING PATTERN "*.h" PATTERN sub EXCLUDE)',
        API,
    ),
    "property": (
        "set_target_properties(x PROPERTIES PUBLIC_HEADER include/api.h)\n"
        "set_target_properties(y PROPERTIES PUBLIC_HEADER src/private.h)\ninstall(TARGETS x)",
        API,
    ),
    "target in capitals": (
        "set_property(TARGET SDK PROPERTY PUBLIC_HEADER include/api.h)\ninstall(TARGETS SDK)",
        API,
    ),
    "file set": (
        "target_sources(x PUBLIC FILE_SET HEADERS FILES include/api.h\n"
        "PRIVATE FILE_SET p TYPE HEADERS FILES src/private.h)\ninstall(TARGETS x FILE_SET HEADERS)",
        API,
    ),
    "unfinished": ('install(FILES "include/api.h', set()),
}
AUTOMAKE = {
    "installed": ("include_HEADERS = include/api.h\nnoinst_HEADERS = src/private.h", API),
    "variables": (
        "H = $(srcdir)/include/api.h \\\n\tinclude/sub/deep.h\nnobase_pkginclude_HEADERS = $(H)",
        BOTH,
    ),
    "conditional": ("if X\nfoo_HEADERS = include/api.h\nendif", API),
}
MAKE = {
    "recipe": ("install: all\n\tinstall -m644 include/api.h $(PREFIX)/include\n", API),
    "other rules": (
        "a.o: src/private.h\n\tcc src/private.h\nuninstall:\n\trm src/private.h",
        set(),
    ),
    "changed folder": ("H = api.h\ninstall:\n\tcd include && cp $(H) /usr/include\n", API),
    "wildcard": ("H = $(wildcard include/*.h)\ninstall-headers: $(H)\n\tcp $^ $(DEST)\n", API),
    "whole folder": ("install:\n\tcp -r include $(PREFIX)\n", BOTH),
    "shell loop": ("install:\n\tfor h in include/api.h; do cp $$h /i; done\n", API),
    "prerequisite": ("install: $(P)/include/api.h\n$(P)/include/%.h: include/%.h\n\tcp $< $@", API),
}
MESON = {
    "names": ("install_headers('include/api.h', subdir: 'src/private.h')", API),
    "variables": (
        "h = files(\n'include/api.h', # first\n)\nh += ['include' / 'sub/deep.h']\n"
        "install_headers(h)",
        BOTH,
    ),
    "folder": ("install_subdir('include', install_dir: 'i')", BOTH),
    "comment": ("# install_headers('src/private.h')", set()),
}
BUILDS = {"CMakeLists.txt": CMAKE, "Makefile.am": AUTOMAKE, "Makefile": MAKE, "meson.build": MESON}


def public(root, files):
    write(root, FILES | files)
    return load_project().public_headers


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        pytest.param(name, *case, id=f"{name}: {title}")
        for name, cases in BUILDS.items()
        for title, case in cases.items()
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_what_the_build_installs_is_public(root, name, text, expected, line_end):
    assert public(root, {name: text.replace("\n", line_end)}) == expected


@pytest.mark.parametrize(
    "files",
    [
        {
            "CMakeLists.txt": "set(NAME api)\nadd_subdirectory(include)",
            "include/CMakeLists.txt": "install(FILES ${NAME}.h DESTINATION i)",
        },
        {
            "CMakeLists.txt": "include(cmake/install.cmake)",
            "cmake/install.cmake": "install(FILES include/api.h DESTINATION i)",
        },
        {"src/Makefile.am": "include_HEADERS = $(top_srcdir)/include/api.h"},
        {"Makefile.am": "include include/x.am", "include/x.am": "include_HEADERS = %D%/api.h"},
        {"meson.build": "install_headers(h)", "include/meson.build": "h = files('api.h')"},
    ],
)
def test_build_files_in_other_folders_count(root, files):
    assert public(root, files) == API


def test_a_template_and_what_it_generates_are_both_public(root):
    lists = "configure_file(v.h.in v.h)\ninstall(FILES ${CMAKE_BINARY_DIR}/v.h DESTINATION i)"
    files = {"CMakeLists.txt": lists, "v.h.in": "", "build/v.h": ""}
    assert public(root, files) == {"v.h.in", "build/v.h"}


def test_an_installed_symlink_makes_its_target_public(root):
    (root / "link.h").symlink_to("src/private.h")
    assert public(root, {"Makefile.am": "include_HEADERS = link.h"}) == {"src/private.h"}


def test_the_config_adds_headers_and_takes_them_back(root):
    files = {
        "CMakeLists.txt": "install(DIRECTORY include DESTINATION i)",
        "memshift.toml": 'public_headers = ["src/", "!include/sub/"]',
    }
    assert public(root, files) == {"include/api.h", "src/private.h"}
