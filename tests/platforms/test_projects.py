"""Flags from Visual Studio's and Xcode's projects, and the runtime wired into them."""

import shutil

import pytest

from harness import FIXTURES, memshift, snapshot
from memshift.project.flags import parse_flags
from memshift.project.ide import ide_units
from memshift.project.load import load_project
from memshift.project.tree import walk_project
from platforms.waves import waves
from platforms.windows import run_in_wine
from project.layout import MAIN, codes, unit_for, write
from runtime.targets import ZIG
from runtime.toolchain import run, stats_of

EXAMPLE = FIXTURES.parent / "examples" / "wave_editor"
STAND_INS = FIXTURES.parent / "rules" / "headers" / "macos"
VCXPROJ = """\
<Project xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
  <ItemGroup>
    <ProjectConfiguration Include="Release|Win32" /><ProjectConfiguration Include="Debug|x64" />
  </ItemGroup>
  <PropertyGroup Condition="'$(Platform)' == 'X64' And !Exists('none')">
    <CharacterSet>Unicode</CharacterSet><Bits>64</Bits>
  </PropertyGroup>
  <Import Project="$(VCTargetsPath)\\Microsoft.Cpp.props" />
  <ImportGroup><Import Project="..\\Sheets\\common.props" /></ImportGroup>
  <ItemDefinitionGroup Condition="'$(Configuration)|$(Platform)'=='Debug|x64'">
    <ClCompile>
      <PreprocessorDefinitions>BITS=$(Bits);LIST=a%3Bb;%(PreprocessorDefinitions)</PreprocessorDefinitions>
      <AdditionalIncludeDirectories>$(SolutionDir)INC;$([X]::Y())\\z;%(AdditionalIncludeDirectories)</AdditionalIncludeDirectories>
      <StructMemberAlignment>2Bytes</StructMemberAlignment>
      <AdditionalOptions>/J %(AdditionalOptions)</AdditionalOptions>
    </ClCompile>
  </ItemDefinitionGroup>
  <ItemGroup>
    <ClCompile Include="..\\src\\*.c" Exclude="..\\src\\b.c;..\\src\\old.c" />
    <ClCompile Include="..\\SRC\\b.c"><CompileAs>CompileAsCpp</CompileAs></ClCompile>
    <ClCompile Include="..\\src\\old.c">
      <ExcludedFromBuild Condition="'$(Platform)'=='x64'">true</ExcludedFromBuild>
    </ClCompile>
  </ItemGroup>
</Project>
"""
PROPS = """\
<Project><ItemDefinitionGroup><ClCompile>
  <PreprocessorDefinitions>FROM_SHEET</PreprocessorDefinitions>
  <ForcedIncludeFiles>$(MSBuildThisFileDirectory)forced.h</ForcedIncludeFiles>
</ClCompile></ItemDefinitionGroup></Project>
"""
PBXPROJ = """\
// !$*UTF8*$!
{
	objects = {
		B1 = {isa = PBXBuildFile; fileRef = F1; settings = {COMPILER_FLAGS = "-DOWN -fplugin=x.so"; }; };
		B2 = {isa = PBXBuildFile; fileRef = F2; };
		F1 = {isa = PBXFileReference; path = main.c; sourceTree = "<group>"; };
		F2 = {isa = PBXFileReference; explicitFileType = sourcecode.cpp.objcpp; path = ../b.cpp; sourceTree = SOURCE_ROOT; };
		F3 = {isa = PBXFileReference; path = base.xcconfig; sourceTree = SOURCE_ROOT; };
		G0 = {isa = PBXGroup; children = (G1, F2, F3, S1); sourceTree = "<group>"; };
		G1 = {isa = PBXGroup; children = (F1); path = ..; sourceTree = "<group>"; };
		S1 = {isa = PBXFileSystemSynchronizedRootGroup; path = views; sourceTree = "<group>"; };
		P1 = {isa = PBXSourcesBuildPhase; files = (B1, B2); };
		T1 = {isa = PBXNativeTarget; buildConfigurationList = L2; buildPhases = (P1); fileSystemSynchronizedGroups = (S1); name = App; };
		R1 = {isa = PBXProject; buildConfigurationList = L1; mainGroup = G0; targets = (T1); };
		L1 = {isa = XCConfigurationList; buildConfigurations = (C1); };
		L2 = {isa = XCConfigurationList; buildConfigurations = (C2, C3, C4); };
		C1 = {isa = XCBuildConfiguration; baseConfigurationReference = F3; buildSettings = {GCC_PREPROCESSOR_DEFINITIONS = ("$(inherited)", "NAME=$(TARGET_NAME)"); }; name = Debug; };
		C2 = {isa = XCBuildConfiguration; buildSettings = {HEADER_SEARCH_PATHS = "a b"; }; name = Release; };
		C3 = {isa = XCBuildConfiguration; buildSettings = {GCC_PREFIX_HEADER = App.pch; "GCC_PREPROCESSOR_DEFINITIONS[sdk=iphoneos*]" = PHONE; HEADER_SEARCH_PATHS = ("$(SRCROOT)/../deps/**", "$(BUILT_PRODUCTS_DIR)/usr"); }; name = Debug; };
		C4 = {isa = XCBuildConfiguration; buildSettings = {}; name = Profile; };
	};
	rootObject = R1;
}
"""  # noqa: E501
XCODE = {
    "mac/App.xcodeproj/project.pbxproj": PBXPROJ,
    "mac/base.xcconfig": '#include "more.xcconfig"\nGCC_PREPROCESSOR_DEFINITIONS = $(MORE) // x\n',
    "mac/more.xcconfig": "MORE = FROM_XCCONFIG=1\n",
    "mac/App.pch": "#include <stddef.h>\n",
    "mac/views/view.m": "#import <Foundation/Foundation.h>\n",
    "deps/zlib/z.h": "",
    "b.cpp": "",
}


def flags_of(project, path):
    return " ".join(parse_flags(unit_for(project, path))).replace(f"{project.root}/", "")


def test_visual_studio_gives_each_source_its_flags(root):
    sources = dict.fromkeys(("src/a.c", "src/b.c", "src/old.c", "inc/a.h", "sheets/forced.h"), "")
    files = {"vs/a.vcxproj": VCXPROJ, "sheets/common.props": PROPS, "all.sln": '"vs\\a.vcxproj"'}
    project = load_project([write(root, {"memshift.toml": "", **files, **sources})])
    assert flags_of(project, "src/a.c") == (
        "-x c -DBITS=64 -DLIST=a;b -DFROM_SHEET -Iinc -include sheets/forced.h -DUNICODE "
        "-D_UNICODE -fpack-struct=2 -funsigned-char -std=gnu17"
    )
    assert unit_for(project, "src/b.c").language == "c++"
    assert "BITS" not in flags_of(project, "src/old.c")
    assert {unit.platform for unit in project.units} == {"windows"}
    assert codes(project) == []


def test_xcode_gives_each_source_its_flags(root):
    project = load_project([write(root, {"memshift.toml": "", "main.c": MAIN, **XCODE})])
    assert flags_of(project, "main.c") == (
        "-x c -DFROM_XCCONFIG=1 -DNAME=App -Ideps -Ideps/zlib -include mac/App.pch -DOWN -std=gnu17"
    )
    assert flags_of(project, "b.cpp").startswith("-x objective-c++")
    assert flags_of(project, "mac/views/view.m").startswith("-x objective-c -DFROM_XCCONFIG")
    assert "mac/App.pch" in project.sources


def test_a_makefile_at_the_top_goes_first(root):
    files = {"Makefile": "CFLAGS = -DBY_MAKE\n", "src/a.c": MAIN, "vs/a.vcxproj": VCXPROJ}
    project = load_project([write(root, {"memshift.toml": "", **files})])
    assert "-DBY_MAKE" in flags_of(project, "src/a.c")
    assert unit_for(project, "src/a.c").platform == ""


@pytest.mark.parametrize("text", ["", "<<<<<<< HEAD\n{", "{ objects = (a); }", "\0\xff"])
@pytest.mark.parametrize("name", ["a.vcxproj", "A.VCXPROJ", "a.xcodeproj/project.pbxproj"])
def test_a_damaged_project_gets_a_note(root, name, text):
    project = load_project([write(root, {"memshift.toml": "", "a.c": MAIN, name: text})])
    assert "unread-project" in codes(project)
    assert unit_for(project, "a.c")


def test_every_configuration_of_xcode_is_wired_once(root):
    waves(root, XCODE)
    done = memshift(root, "apply", "-j1", "--malloc", "--memory", "usm", "--vendor", "rt")
    assert "wired into Xcode" in done.text, done.text
    assert "did-not-compile" not in done.text
    wired = (root / "mac/App.xcodeproj/project.pbxproj").read_text()
    assert wired.count('"$(SRCROOT)/../rt/include"') == 3
    assert "rt/src/memshift.c" in {unit.path for unit in ide_units(walk_project(root, ()))[0]}
    before = snapshot(root)
    memshift(root, "apply", "-j1", "--malloc", "--memory", "usm", "--vendor", "rt")
    assert snapshot(root) == before


def test_a_project_that_cannot_be_edited_gets_the_steps(root):
    waves(root, {"a.vcxproj": "<Project", "a.xcodeproj/project.pbxproj": "{"})
    done = memshift(root, "apply", "-j1", "--malloc", "--vendor", "rt")
    assert "rt\\memshift.props" in done.text
    assert "Header Search Paths:  rt/include" in done.text
    assert (root / "rt/memshift.props").exists()


def test_one_apply_migrates_the_wave_editor(root, tmp_path):
    """Each platform is built from the sources and flags that its own project now has."""
    shutil.copytree(EXAMPLE, root, dirs_exist_ok=True)
    done = memshift(root, "apply", "--vendor", "memshift")
    assert done.status == 0, done.text
    assert "wired into Visual Studio and Xcode" in done.text
    assert "-compile" not in done.text
    assert not [name for name, text in snapshot(root).items() if b"->wData[" in text]
    units, _ = ide_units(walk_project(root, ()))

    def objects(compiler, platform, left_out=""):
        for unit in (u for u in units if u.platform == platform and u.path != left_out):
            output = tmp_path / f"{len(list(tmp_path.iterdir()))}.o"
            run(
                *compiler,
                *unit.arguments[1:],
                "-Werror",
                "-o",
                output,
                ZIG_LOCAL_CACHE_DIR=tmp_path,
            )
            yield output

    expected = "sawtooth starts at 1\nsum 4500\noffset in its page 0\n"
    on_linux = list(objects(["gcc", "-fsanitize=address"], "windows", "win/ShowWave.c"))
    run("g++", "-fsanitize=address", *on_linux, "-o", tmp_path / "program")
    ran = run(tmp_path / "program")
    assert (ran.stdout, stats_of(ran)["live_blocks"]) == (expected, 0)

    (root / "..\\include\\Wave.H").symlink_to("include/wave.h")  # as Windows finds it
    on_windows = list(objects(["x86_64-w64-mingw32-gcc", f"-I{root}"], "windows"))
    assert run_in_wine(tmp_path, *on_windows, "-lstdc++", runtime=()) == expected

    zig = [ZIG / "zig", "c++", "--target=aarch64-macos", "-idirafter", STAND_INS]
    on_macos = b"".join(path.read_bytes() for path in objects(zig, "macos"))
    assert b"newBufferWithBytesNoCopy:length:options:deallocator:" in on_macos
    assert b"Wave_layout" in on_macos
