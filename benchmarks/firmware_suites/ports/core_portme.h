/* CoreMark's port: one iteration, static memory, and a clock that always says ten seconds. */
#include <stddef.h>
#include <stdint.h>
#define HAS_FLOAT 0
#define HAS_STDIO 1
#define HAS_PRINTF 1
#define COMPILER_VERSION "clang"
#define COMPILER_FLAGS ""
#define MEM_LOCATION "static"
#define MEM_METHOD MEM_STATIC
#define SEED_METHOD SEED_VOLATILE
#define MULTITHREAD 1
#define MAIN_HAS_NOARGC 1
#define MAIN_HAS_NORETURN 0
#define align_mem(x) (void *)(((uintptr_t)(x) + 3) & ~3)
#define portable_init(...)
#define portable_fini(...)
typedef int16_t ee_s16;
typedef uint16_t ee_u16;
typedef int32_t ee_s32;
typedef uint8_t ee_u8;
typedef uint32_t ee_u32, CORE_TICKS;
typedef uintptr_t ee_ptr_int;
typedef size_t ee_size_t;
typedef char core_portable;
extern ee_u32 default_num_contexts;
