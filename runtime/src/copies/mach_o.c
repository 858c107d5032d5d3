/* Finding another copy's core among Mach-O images, in a section that holds only its pointer. */
#include <mach-o/dyld.h>
#include <mach-o/getsect.h>

#define CORE_SECTION "__memshift" QUOTED_VALUE(CORE_VERSION)

HIDDEN __attribute__((used, section("__DATA," CORE_SECTION))) BINDING core_pointer CORE_IN_USE;

static const core_functions *find_running_core(void)
{
    const core_functions *found = NULL;
    for (uint32_t i = 0; !found && i < _dyld_image_count(); i++) {
        const void *image = _dyld_get_image_header(i);
        unsigned long size;
        void *section = image ? getsectiondata(image, "__DATA", CORE_SECTION, &size) : NULL;
        if (section)
            found = atomic_load((core_pointer *)section);
    }
    return found;
}
