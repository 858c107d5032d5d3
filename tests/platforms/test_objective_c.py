"""Each route by which Objective-C can lead a header to a free, or out of sight."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from harness import memshift
from platforms.waves import RENAME, added_lines, refusal, waves
from project.layout import entry, write_database

START = '#import <Foundation/Foundation.h>\n#import "wave.h"\n'
BOTH = pytest.mark.parametrize("name", ["view.m", "view.mm"])

# Each hands a header to `free(p)` as a `void *`.
ROUTES = {
    "instance variable": """
        @implementation V { void *held; }
        - (void)fill { held = wave_new(2); }
        - (void)dealloc { void *p = self->held; free(p); }
        @end""",
    "property and its variable": """
        @interface V () @property void *held; @end
        @implementation V
        - (void)fill { self.held = wave_new(2); }
        - (void)dealloc { void *p = _held; free(p); }
        @end""",
    "synthesized under another name, with its own getter": """
        @interface V () @property (getter=theOne) void *held; @end
        @implementation V
        @synthesize held = mHeld;
        - (void)fill { mHeld = wave_new(2); }
        - (void)dealloc { void *p = self.held; free(p); }
        @end""",
    "message": """
        @implementation V
        - (void)drop:(void *)p times:(int)n { free(p); }
        - (void)run { [self drop:wave_new(2) times:1]; }
        @end""",
    "class method's result, called with a dot": """
        @interface V () + (void *)make; @end
        @implementation V
        + (void *)make { return wave_new(2); }
        - (void)run { void *p = V.make; free(p); }
        @end""",
    "protocol": """
        @protocol Sink - (void)take:(void *)p; @end
        @interface V () <Sink> @end
        @implementation V - (void)take:(void *)p { free(p); } @end
        void run(id<Sink> sink) { [sink take:wave_new(2)]; }""",
    "captured by a block": """
        void run(void) {
            void *p = wave_new(2);
            dispatch_async(dispatch_get_main_queue(), ^{
                void (^inner)(void) = ^{ free(p); };
                inner();
            });
        }""",
    "set by a block": """
        void run(void) {
            __block void *p = 0;
            void (^fill)(void) = ^{ p = wave_new(2); };
            fill();
            free(p);
        }""",
    "a block's parameter and result": """
        void run(void) {
            void *(^make)(void) = ^{ return (void *)wave_new(2); };
            void (^drop)(void *) = ^(void *p) { free(p); };
            drop(make());
        }""",
    "NSValue": """
        void run(NSMutableArray *all) {
            [all addObject:[NSValue valueWithPointer:wave_new(2)]];
            for (NSValue *each in all) { void *p = each.pointerValue; free(p); }
        }""",
    "finally": """
        void run(V *v) {
            void *p = 0;
            @try { p = wave_new(2); [v self]; p = 0; } @finally { free(p); }
        }""",
}


@BOTH
def test_a_free_is_found_by_every_route(root, name):
    files = {}
    for index, code in enumerate(ROUTES.values()):
        own = code.replace("free(p)", f"free(p) /* {index} */").replace("run(", f"run{index}(")
        files[f"{index}{name}"] = (
            f"{START}#define V V{index}\n@interface V : NSObject @end\n{own}\n"
        )
    added = added_lines(waves(root, files))
    missed = [route for at, route in enumerate(ROUTES) if f"_free(p) /* {at} */" not in added]
    assert not missed


@BOTH
def test_a_view_converts_without_any_framework(root, name):
    code = """
        #import <Cocoa/Cocoa.h>
        #import <MetalKit/MetalKit.h>
        #import "wave.h"
        NS_ASSUME_NONNULL_BEGIN
        @interface Plot : NSView <MTKViewDelegate>
        @property (nonatomic, weak) NSColor *colour;
        @property Wave *wave;
        @end
        NS_ASSUME_NONNULL_END
        @implementation Plot
        - (void)drawRect:(NSRect)dirty with:(NSEvent *)event {
            NSBezierPath *path = [NSBezierPath bezierPath];
            for (NSUInteger i = 0; i < self.wave->n; i++) {
                NSPoint point = NSMakePoint(i, self.bounds.size.height * _wave->wData[i]);
                [path lineToPoint:NSMakePoint((CGFloat)i, self.wave->wData[i])];
            }
            NSArray *shown = @[ @(_wave->wData[0]), @(_wave->name) ];
            id<MTLCommandBuffer> commands = [self.queue commandBuffer];
            [commands addCompletedHandler:^(id<MTLCommandBuffer> done) {
                self->_wave->wData[1] = 0;
            }];
        }
        - (void)reset { free(_wave); _wave = (Wave *)calloc(1, sizeof(Wave) + 9 * sizeof(double)); }
        @end
        """
    added = added_lines(waves(root, {name: code}))
    assert added.count("wave->samples[") == 4
    assert "Wave_free(_wave)" in added
    assert "(Wave *)calloc" not in added


@pytest.mark.parametrize(
    ("code", "finding"),
    [
        ("id f(void) { return [NSData dataWithBytesNoCopy:wave_new(4) length:40]; }",
         "freed-outside"),
        ("id f(Wave *w) { return [NSData dataWithBytes:w length:sizeof *w + 24]; }",
         "written-whole"),
        ("id f(Wave *w) { return [NSData dataWithBytesNoCopy:w->name length:99 freeWhenDone:NO]; }",
         "blocked"),
        ("void f(id any, Wave *w) { [any archive:w]; }", "`-archive:`"),
        ("Wave *f(NSData *d) { return (Wave *)d.bytes; }", "made-from-buffer"),
        ("id f(Wave *w) { return @((unsigned long)w); }", "unknown-function"),
        ("const char *f(void) { return @encode(Wave); }", "`@encode`"),
        ("@interface V : NSObject { Wave one; } @end", "an instance variable"),
        ("void f(void) { Wave w; w.wData[0] = 1; ^{ (void)w.n; }(); }", "a block's copy"),
    ],
)  # fmt: skip
def test_what_leaves_the_projects_sight_blocks(root, code, finding):
    assert finding in refusal(waves(root, {"view.m": START + code}))


def test_a_block_that_was_kept_as_an_object_still_frees(root):
    code = """
        typedef void (^Drop)(Wave *);
        void keep(NSMutableArray *all) { [all addObject:^(Wave *w) { free(w); }]; }
        void use(NSArray *all) { Drop drop = all[0]; drop(wave_new(2)); }
        """
    done = memshift(waves(root, {"view.m": START + code}), "diff", "-j1", *RENAME)
    assert done.status == 3 or b"_free(w); }]" in done.stdout, done.text


def test_a_cxx_member_of_an_object_is_destroyed(root):
    code = """
        struct Owner { void *p = nullptr; ~Owner() { free(p); } };
        @interface V : NSObject @end
        @implementation V { Owner owner; }
        - (void)fill:(void *&)out { out = wave_new(2); }
        - (void)run { [self fill:owner.p]; }
        @end
        """
    assert "memshift_free(p)" in added_lines(waves(root, {"view.mm": START + code}))


def test_a_twin_stands_outside_an_interface(root):
    code = """
        static void *grab(size_t size) { return malloc(size); }
        @interface V : NSObject
        - (Wave *)make;
        @end

        @implementation V
        - (Wave *)make { return grab(sizeof(Wave) + 8 * sizeof(double)); }
        @end
        """
    done = memshift(waves(root, {"view.m": START + code}), "apply", "-j1", *RENAME)
    assert done.status == 0, done.text
    assert "did-not-compile" not in done.text
    text = (root / "view.m").read_text()
    assert text.index("@end") < text.index("Wave_grab")


def test_metals_deallocator_frees_a_moved_block(root):
    code = """
        #import <Metal/Metal.h>
        id<MTLBuffer> wrap(id<MTLDevice> device) {
            float *samples = malloc(16384);
            return [device newBufferWithBytesNoCopy:samples length:16384 options:0
                                        deallocator:^(void *bytes, NSUInteger n) { free(bytes); }];
        }
        """
    added = added_lines(waves(root, {"view.m": code}), "--malloc", "--profile", "metal")
    assert "samples = malloc" not in added
    assert "*samples = " in added
    assert "memshift_free(bytes)" in added


def test_matlab_is_not_objective_c(root):
    waves(root, {"plot.m": "function plot_it(x)\n  % it's a script\n  plot(x');\nend\n"})
    done = memshift(root, "apply", "-j1", *RENAME)
    assert done.status == 0
    assert "plot.m" not in done.text


def test_apples_fortified_memcpy_does_not_block(root):
    headers = Path(find_spec("ziglang").origin).with_name("lib") / "libc/include/any-darwin-any"
    code = """
        #include <string.h>
        #include "wave.h"
        void copy(Wave *to, const Wave *from) {
            memcpy(to, from, sizeof(Wave) + 8 * sizeof(double));
        }
        """
    waves(root, {"copy.c": code})
    flags = ["clang-19", "--target=arm64-apple-macos11", "-nostdlibinc", "-isystem", headers, "-c"]
    write_database(root, *(entry(root, name, [*flags, name]) for name in ("copy.c", "main.c")))
    done = memshift(root, "apply", "-j1", *RENAME)
    assert done.status == 0, done.text
    assert "compiled 2 units" in done.text
    assert "memcpy(" not in (root / "copy.c").read_text()


@pytest.mark.parametrize(
    ("name", "code", "blocks"),
    [
        ("a.swift", "let w = wave_new(4)!\nprint(w.pointee.wData)\n", True),
        ("a.swift", "let w = wave_new(4)!\nw.deallocate()\n", True),
        ("a.swift", "let d = Data(bytes: wave_new(4), count: 48)\n", True),
        ("a.swift", "let size = MemoryLayout<Wave>.size\n", True),
        ("a.swift", "let w = wave_new(4)!\nprint(w.pointee.n)\n", False),
        ("a.metal", '#include "wave.h"\nkernel void k(device Wave *w) { w->wData[0]++; }\n', True),
        ("a.metal", '#import "wave.h"\nkernel void k(device Wave *w) { w->wData[0] = 0; }\n', True),
        ("a.metal", "kernel void k(device float *wData) { wData[0] = 0; }\n", False),
    ],
)  # fmt: skip
def test_swift_and_metal_block_where_they_use_the_layout(root, name, code, blocks):
    done = memshift(waves(root, {name: code}), "diff", "-j1", *RENAME)
    assert (done.status, f"{name}:" in done.text and "unread-code" in done.text) == (
        (3, True) if blocks else (1, False)
    )
