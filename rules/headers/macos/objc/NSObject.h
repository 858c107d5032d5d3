#pragma once

#define nil ((id)0)
#define Nil ((Class)0)
#define YES __objc_yes
#define NO __objc_no
typedef __typeof__(__objc_yes) BOOL;
typedef long NSInteger;
typedef unsigned long NSUInteger;

@protocol NSObject
- (BOOL)isKindOfClass:(Class)other;
- (BOOL)respondsToSelector:(SEL)selector;
@end

__attribute__((objc_root_class))
@interface NSObject <NSObject>
+ (instancetype)alloc;
+ (instancetype)new;
+ (Class)class;
- (instancetype)init;
- (void)dealloc;
@end
