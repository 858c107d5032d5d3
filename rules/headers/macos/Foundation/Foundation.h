#pragma once
#include <CoreFoundation/CoreFoundation.h>
#include <objc/NSObject.h>

#define NS_ASSUME_NONNULL_BEGIN
#define NS_ASSUME_NONNULL_END
#define NS_ENUM(type, name) enum name : type name; enum name : type
#define NS_OPTIONS(type, name) type name; enum : type
#ifndef NS_DESIGNATED_INITIALIZER
#define NS_DESIGNATED_INITIALIZER
#endif
#define NS_RETURNS_INNER_POINTER
#define NS_SWIFT_NAME(name)
#define NS_INLINE static inline
#define FOUNDATION_EXPORT extern
#define NSAssert(condition, ...) ((condition) ? (void)0 : NSLog(__VA_ARGS__))
#define NSParameterAssert(condition) ((void)(condition))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

typedef double NSTimeInterval;
typedef struct { NSUInteger location, length; } NSRange;

@protocol NSCopying
@end

@interface NSString : NSObject <NSCopying>
+ (instancetype)stringWithUTF8String:(const char *)text;
+ (instancetype)stringWithFormat:(NSString *)format, ...;
@property (readonly) NSUInteger length;
@property (readonly) const char *UTF8String;
@end

@interface NSValue : NSObject <NSCopying>
+ (NSValue *)valueWithPointer:(const void *)pointer;
@property (readonly) void *pointerValue;
@end

@interface NSNumber : NSValue
#define MEMSHIFT_NUMBER(type, Name, name)                                                          \
    + (NSNumber *)numberWith##Name:(type)value;                                                    \
    @property (readonly) type name##Value;
MEMSHIFT_NUMBER(BOOL, Bool, bool)
MEMSHIFT_NUMBER(char, Char, char)
MEMSHIFT_NUMBER(unsigned char, UnsignedChar, unsignedChar)
MEMSHIFT_NUMBER(short, Short, short)
MEMSHIFT_NUMBER(unsigned short, UnsignedShort, unsignedShort)
MEMSHIFT_NUMBER(int, Int, int)
MEMSHIFT_NUMBER(unsigned, UnsignedInt, unsignedInt)
MEMSHIFT_NUMBER(long, Long, long)
MEMSHIFT_NUMBER(unsigned long, UnsignedLong, unsignedLong)
MEMSHIFT_NUMBER(long long, LongLong, longLong)
MEMSHIFT_NUMBER(unsigned long long, UnsignedLongLong, unsignedLongLong)
MEMSHIFT_NUMBER(NSInteger, Integer, integer)
MEMSHIFT_NUMBER(NSUInteger, UnsignedInteger, unsignedInteger)
MEMSHIFT_NUMBER(float, Float, float)
MEMSHIFT_NUMBER(double, Double, double)
@end

@interface NSArray<Element> : NSObject <NSCopying>
+ (instancetype)array;
+ (instancetype)arrayWithObjects:(const Element[])objects count:(NSUInteger)count;
- (Element)objectAtIndexedSubscript:(NSUInteger)index;
@property (readonly) NSUInteger count;
@end

@interface NSMutableArray<Element> : NSArray<Element>
- (void)addObject:(Element)object;
- (void)setObject:(Element)object atIndexedSubscript:(NSUInteger)index;
@end

@interface NSDictionary<Key, Element> : NSObject <NSCopying>
+ (instancetype)dictionaryWithObjects:(const Element[])objects
                              forKeys:(const id<NSCopying>[])keys
                                count:(NSUInteger)count;
- (Element)objectForKeyedSubscript:(Key)key;
@end

@interface NSMutableDictionary<Key, Element> : NSDictionary<Key, Element>
- (void)setObject:(Element)object forKeyedSubscript:(Key)key;
@end

@interface NSData : NSObject <NSCopying>
+ (instancetype)dataWithBytes:(const void *)bytes length:(NSUInteger)length;
+ (instancetype)dataWithBytesNoCopy:(void *)bytes length:(NSUInteger)length;
+ (instancetype)dataWithBytesNoCopy:(void *)bytes length:(NSUInteger)length freeWhenDone:(BOOL)frees;
- (instancetype)initWithBytes:(const void *)bytes length:(NSUInteger)length;
- (instancetype)initWithBytesNoCopy:(void *)bytes length:(NSUInteger)length;
- (instancetype)initWithBytesNoCopy:(void *)bytes length:(NSUInteger)length freeWhenDone:(BOOL)frees;
- (void)getBytes:(void *)bytes length:(NSUInteger)length;
@property (readonly) const void *bytes;
@property (readonly) NSUInteger length;
@end

@interface NSMutableData : NSData
- (void)appendBytes:(const void *)bytes length:(NSUInteger)length;
@property (readonly) void *mutableBytes;
@end

@interface NSError : NSObject
@end

#ifdef __cplusplus
extern "C" {
#endif
void NSLog(NSString *format, ...);
NSUInteger NSPageSize(void);
NSUInteger NSRoundUpToMultipleOfPageSize(NSUInteger bytes);
#ifdef __cplusplus
}
#endif
