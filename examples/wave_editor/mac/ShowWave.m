#import <Foundation/Foundation.h>
#import <Metal/Metal.h>

#import "wave.h"

@interface WaveView : NSObject
@property (nonatomic) Wave *wave;
- (id<MTLBuffer>)bufferOn:(id<MTLDevice>)device;
@end

@implementation WaveView

/* Metal shares the memory only if it is whole pages, and otherwise returns nil. */
- (id<MTLBuffer>)bufferOn:(id<MTLDevice>)device
{
    NSUInteger bytes = NSRoundUpToMultipleOfPageSize(_wave->points * sizeof(double));

    return [device newBufferWithBytesNoCopy:_wave->wData
                                     length:bytes
                                    options:MTLResourceStorageModeShared
                                deallocator:nil];
}

@end

void ShowWave(Wave *wave)
{
    @autoreleasepool {
        WaveView *view = [[WaveView alloc] init];

        view.wave = wave;
        NSLog(@"%s starts at %g, and is %s with the GPU", wave->name, view.wave->wData[0],
              [view bufferOn:MTLCreateSystemDefaultDevice()] ? "shared" : "not shared");
    }
}
