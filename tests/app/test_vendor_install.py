"""A migrated library installs, and a program that knows nothing of memshift builds against it."""

import pytest

from app.sample import write
from app.test_vendor import patched
from applying.verify.trial import shell
from harness import memshift, snapshot

SOURCES = {
    "include/vec/vec.h": """\
#include <stdlib.h>
#define VEC_GET malloc
#define VEC_PUT free
__attribute__((visibility("default"))) int vec_warm(int n);
__attribute__((visibility("default"))) void vec_cool(void);
""",
    "src/vec.c": """\
#include <vec/vec.h>
static float *table;
int vec_warm(int n) { table = VEC_GET(n * sizeof(float)); return (size_t)table % 128; }
void vec_cool(void) { VEC_PUT(table); }
""",
    "tool/tool.c": "int main(void) { return 0; }\n",
    "vec.pc.in": "Name: vec\nDescription: v\nVersion: 1\n"
    "Libs: -L${pcfiledir}/.. -lvec\nCflags: -I${pcfiledir}/../../include\n",
}
DOWNSTREAM = {
    "main.c": "#include <vec/vec.h>\n"
    "int main(void) { int off = vec_warm(3); vec_cool(); VEC_PUT(VEC_GET(1)); return off; }\n",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.13)\nproject(d C)\n"
    "find_package(vec REQUIRED)\nadd_executable(d main.c)\ntarget_link_libraries(d vec_static)\n",
}
CMAKE = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.6)\nproject(vec C)\n"
    "add_subdirectory(src)\nadd_subdirectory(tool)\nconfigure_file(vec.pc.in vec.pc @ONLY)\n"
    "install(FILES ${PROJECT_BINARY_DIR}/vec.pc DESTINATION lib/pkgconfig)\n",
    "src/CMakeLists.txt": """\
foreach(kind static shared)
  string(TOUPPER ${kind} type)
  add_library(vec_${kind} ${type} vec.c)
  set_target_properties(vec_${kind} PROPERTIES OUTPUT_NAME vec C_VISIBILITY_PRESET hidden)
  target_include_directories(vec_${kind} PRIVATE ../include INTERFACE $<INSTALL_INTERFACE:include>)
endforeach()
install(TARGETS vec_static vec_shared EXPORT vec DESTINATION lib)
install(DIRECTORY ../include/ DESTINATION include)
install(EXPORT vec FILE vec-config.cmake DESTINATION lib/cmake/vec)
export(EXPORT vec FILE built.cmake)
""",
    "tool/CMakeLists.txt": "add_executable(tool tool.c)\n",
}
MESON = {
    "meson.build": "project('vec', 'c')\ninc = include_directories('include')\n"
    "subdir('src')\nsubdir('tool')\ninstall_headers('include/vec/vec.h', subdir: 'vec')\n"
    "install_data('vec.pc.in', rename: 'vec.pc', install_dir: 'lib/pkgconfig')\n",
    "src/meson.build": "both_libraries('vec', 'vec.c', include_directories: inc, install: true)\n",
    "tool/meson.build": "executable('tool', 'tool.c')\n",
}
MAKE = {
    "Makefile": """\
CFLAGS = -fPIC -Iinclude
HEADERS = include/vec/vec.h
all: libvec.a libvec.so
libvec.a: src/vec.o
\t$(AR) rcs $@ $^
libvec.so: src/vec.o
\t$(CC) -shared -o $@ $^
install: all
\tinstall -Dt $(DESTDIR)/usr/include/vec -m 644 \\
\t\t$(HEADERS)
\tinstall -Dt $(DESTDIR)/usr/lib libvec.a libvec.so
\tmkdir $(DESTDIR)/usr/lib/pkgconfig
\tsed -e 's/@VERSION@/1/' vec.pc.in >$(DESTDIR)/usr/lib/pkgconfig/vec.pc
dist:
\tmkdir vec-1
\tcp -R Makefile vec.pc.in include src vec-1
\ttar czf vec-1.tar.gz vec-1
""",
    "tool/Makefile": "tool: tool.c\n\t$(CC) -o $@ $<\n",
}
AUTOMAKE = {
    "configure.ac": "AC_INIT([vec], [1])\nAM_INIT_AUTOMAKE([foreign -Wall -Werror])\nAC_PROG_CC\n"
    "AM_PROG_AR\nLT_INIT\nAM_CONDITIONAL([MATH], [false])\n"
    "AC_CONFIG_FILES([Makefile src/Makefile tool/Makefile vec.pc])\nAC_OUTPUT\n",
    "Makefile.am": "SUBDIRS = src tool\npkginclude_HEADERS = include/vec/vec.h\n"
    "pkgconfigdir = $(libdir)/pkgconfig\npkgconfig_DATA = vec.pc\n",
    "src/Makefile.am": "lib_LTLIBRARIES = libvec.la\nlibvec_la_SOURCES = vec.c\n"
    "libvec_la_CPPFLAGS = -I$(top_srcdir)/include # ours\n"
    "if MATH\nlibvec_la_LIBADD = -lm\nendif\n",
    "tool/Makefile.am": "noinst_PROGRAMS = tool\n",
}
FROM_DIST = "make dist && mkdir ../dist && cd ../dist && tar xf ../vec/vec-1.tar.gz && cd vec-1"
BUILDS = {
    "cmake": (
        CMAKE,
        "cmake -B b -DCMAKE_INSTALL_PREFIX=/usr && make -C b install DESTDIR=$stage",
    ),
    "meson": (
        MESON,
        "meson setup b --prefix /usr --libdir lib && meson install -C b --destdir $stage",
    ),
    "make": (MAKE, f"{FROM_DIST} && make install DESTDIR=$stage"),
    "automake": (
        AUTOMAKE,
        f"autoreconf -i && ./configure -C CFLAGS=-O0 && {FROM_DIST} && mkdir b && cd b && "
        "../configure --prefix /usr CFLAGS=-std=c89 && make install DESTDIR=$stage",
    ),
}


MIGRATE = ["--malloc", "--vendor", "ms", "--memory"]


@pytest.mark.parametrize(
    ("build", "memory"), [*((b, "usm") for b in BUILDS), ("cmake", "aligned"), ("make", "aligned")]
)
def test_a_downstream_program_builds_unchanged(tmp_path, build, memory):
    files, install = BUILDS[build]
    root = write(tmp_path / "vec", SOURCES | files)
    assert "runtime-not-installed" not in patched(root, *MIGRATE, memory).text
    after = snapshot(root)
    assert all(after[name].decode() == files[name] for name in files if name.startswith("tool/"))
    assert patched(root, *MIGRATE, memory).stdout == b""

    shell(f"stage={tmp_path}/stage; {install}", root)
    lib, user = tmp_path / "stage/usr/lib", write(tmp_path / "user", DOWNSTREAM)
    described = (lib / "pkgconfig/vec.pc").read_text()
    assert ("Libs.private: -pthread -ldl" in described) == (memory == "usm")
    environment = f"export PKG_CONFIG_PATH={lib}/pkgconfig LD_LIBRARY_PATH={lib}"
    for linking in ("-fsanitize=address", "-static"):
        flags = f"{linking} $(pkg-config --static --cflags --libs vec)"
        shell(f"{environment} MEMSHIFT_PROVIDER=host; cc main.c {flags} && ./a.out", user)
    if build == "cmake":
        shell(f"cmake -B b -DCMAKE_PREFIX_PATH={lib.parent} && make -C b && b/d", user)
    exported = {n for n in shell("nm -Dj --defined-only libvec.so", lib).split() if "shift" in n}
    public = {"memshift_heap_v1", "memshift_free", "memshift_usm_malloc"}
    assert exported == (public if memory == "usm" else set())


def test_an_export_list_that_hides_what_a_public_header_calls_stops_the_run(tmp_path):
    makefile = MAKE["Makefile"].replace("-shared", "-shared -Wl,--version-script=vec.map")
    write(tmp_path, SOURCES | {"Makefile": makefile, "vec.map": "{ global: vec_*; local: *; };"})
    before = snapshot(tmp_path)
    applied = memshift(tmp_path, "apply", *MIGRATE, "usm")
    assert applied.status == 3
    assert "a public header calls memshift_free" in applied.text
    assert snapshot(tmp_path) == before


def test_a_header_that_no_build_file_installs_is_named(tmp_path):
    write(tmp_path, SOURCES | {"memshift.toml": 'public_headers = ["include/"]\n'})
    assert "runtime-not-installed" in memshift(tmp_path, "diff", *MIGRATE, "aligned").text
