/* Draws image-writer's images with OpenGL, and saves the last: gl-renderer FILE.ppm [RING]
 *
 * This process never loads CUDA. It imports the ring's descriptor as an OpenGL buffer, and a
 * shader reads each slot where it lies. README.md says why that is a compute shader. */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <GL/glext.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "example.h"

#define EXTENSION(type, name) ((type)eglGetProcAddress(name))

enum { WIDTH = 1280, HEIGHT = 720, TILE = 16 };

static const char shader_source[] =
    "#version 450\n"
    "layout(local_size_x = 16, local_size_y = 16) in;\n"
    "layout(location = 0) uniform int pitch;\n"
    "layout(binding = 0) uniform samplerBuffer slot;\n"
    "layout(binding = 0, rgba8) uniform writeonly image2D canvas;\n"
    "void main() {\n"
    "    ivec2 pixel = ivec2(gl_GlobalInvocationID);\n"
    "    int at = pixel.y * pitch + pixel.x * 3;\n"
    "    vec4 color = vec4(1);\n"
    "    for (int c = 0; c < 3; c++) color[c] = texelFetch(slot, at + c).r;\n"
    "    imageStore(canvas, pixel, color);\n"
    "}";

/* Makes a headless context current on device, if that is the GPU with this UUID. */
static bool use_device(EGLDeviceEXT device, const uint8_t *uuid)
{
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, NULL);
    PFNGLGETUNSIGNEDBYTEI_VEXTPROC get_bytes =
        EXTENSION(PFNGLGETUNSIGNEDBYTEI_VEXTPROC, "glGetUnsignedBytei_vEXT");
    uint8_t found[GL_UUID_SIZE_EXT] = {0};

    if (!eglInitialize(display, NULL, NULL) || !eglBindAPI(EGL_OPENGL_API))
        return false;
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, NULL);
    if (context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context))
        get_bytes(GL_DEVICE_UUID_EXT, 0, found);
    return memcmp(found, uuid, sizeof found) == 0;
}

static void use_gpu(const uint8_t *uuid)
{
    PFNEGLQUERYDEVICESEXTPROC query = EXTENSION(PFNEGLQUERYDEVICESEXTPROC, "eglQueryDevicesEXT");
    EGLDeviceEXT devices[64];
    EGLint count;

    if (query && query(64, devices, &count))
        for (int i = 0; i < count; i++)
            if (use_device(devices[i], uuid))
                return;
    fprintf(stderr, "EGL does not offer the ring's GPU\n");
    exit(EXIT_NO_GPU);
}

/* All the slots of one generation of the ring's memory, as one buffer. */
struct slots {
    GLuint object, buffer;
    uint32_t generation;
};

/* A ring that grows gets new memory, so import that which each frame lies in. OpenGL takes
 * ownership of the descriptor, so it gets a copy. */
static void import_slots(struct slots *slots, const struct gpuring_frame *frame)
{
    PFNGLCREATEMEMORYOBJECTSEXTPROC create =
        EXTENSION(PFNGLCREATEMEMORYOBJECTSEXTPROC, "glCreateMemoryObjectsEXT");
    PFNGLDELETEMEMORYOBJECTSEXTPROC destroy =
        EXTENSION(PFNGLDELETEMEMORYOBJECTSEXTPROC, "glDeleteMemoryObjectsEXT");
    PFNGLIMPORTMEMORYFDEXTPROC import =
        EXTENSION(PFNGLIMPORTMEMORYFDEXTPROC, "glImportMemoryFdEXT");
    PFNGLNAMEDBUFFERSTORAGEMEMEXTPROC back =
        EXTENSION(PFNGLNAMEDBUFFERSTORAGEMEMEXTPROC, "glNamedBufferStorageMemEXT");
    struct gpuring_memory memory = {.struct_size = sizeof memory};

    if (slots->buffer && slots->generation == frame->generation)
        return;
    if (slots->buffer) { /* or the import would keep the old memory allocated */
        glDeleteBuffers(1, &slots->buffer);
        destroy(1, &slots->object);
    }
    check(gpuring_frame_memory(frame, &memory));
    create(1, &slots->object);
    import(slots->object, memory.size, GL_HANDLE_TYPE_OPAQUE_FD_EXT, dup(memory.fd));
    glCreateBuffers(1, &slots->buffer);
    back(slots->buffer, (GLsizeiptr)memory.size, slots->object, 0);
    slots->generation = frame->generation;
}

/* Gives the texture that draw() draws in. */
static GLuint prepare_drawing(void)
{
    const char *source = shader_source;
    GLuint slot, canvas;

    glUseProgram(glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source));
    glCreateTextures(GL_TEXTURE_BUFFER, 1, &slot);
    glBindTextureUnit(0, slot);
    glCreateTextures(GL_TEXTURE_2D, 1, &canvas);
    glTextureStorage2D(canvas, 1, GL_RGBA8, WIDTH, HEIGHT);
    glBindImageTexture(0, canvas, 0, GL_FALSE, 0, GL_WRITE_ONLY, GL_RGBA8);
    return canvas;
}

static void draw(GLuint slots, const struct gpuring_frame *frame)
{
    glTexBufferRange(GL_TEXTURE_BUFFER, GL_R8, slots, (GLintptr)frame->offset,
                     (GLsizeiptr)frame->used);
    glUniform1i(0, (GLint)frame->desc.image.pitch[0]);
    glDispatchCompute(WIDTH / TILE, HEIGHT / TILE, 1);
    glMemoryBarrier(GL_TEXTURE_UPDATE_BARRIER_BIT);
    glFinish(); /* the ring cannot see OpenGL's queue, so finish before releasing */

    GLenum error = glGetError();
    if (error != GL_NO_ERROR) {
        fprintf(stderr, "OpenGL error %#x\n", error);
        exit(EXIT_FAILURE);
    }
}

static bool save(const char *path, uint8_t (*pixels)[4])
{
    FILE *file = fopen(path, "wb");

    if (!file)
        return false;
    fprintf(file, "P6\n%d %d\n255\n", WIDTH, HEIGHT);
    for (int i = 0; i < HEIGHT * WIDTH; i++)
        fwrite(pixels[i], 1, 3, file);
    bool whole = !ferror(file);
    return fclose(file) == 0 && whole;
}

int main(int argc, char **argv)
{
    static uint8_t pixels[HEIGHT * WIDTH][4];
    struct gpuring_options options = {.struct_size = sizeof options, .flags = GPURING_NO_CUDA};
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring *ring;
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;
    struct slots slots = {0};
    long frames = 0, wrong = 0;

    if (argc < 2) {
        fprintf(stderr, "usage: gl-renderer FILE.ppm [RING]\n");
        return 2;
    }
    check(gpuring_open(argc > 2 ? argv[2] : "image", &options, TIMEOUT_NS, &ring));
    check(gpuring_consumer_new(ring, NULL, &consumer));
    check(gpuring_describe_memory(ring, &memory));
    use_gpu(memory.gpu_uuid);
    GLuint canvas = prepare_drawing();

    for (int result; (result = gpuring_acquire(consumer, NULL, TIMEOUT_NS, &frame)) != -EPIPE;) {
        check(result);
        import_slots(&slots, frame);
        draw(slots.buffer, frame);
        check(gpuring_release(frame, GPURING_NO_STREAM));

        glGetTextureImage(canvas, 0, GL_RGBA, GL_UNSIGNED_BYTE, sizeof pixels, pixels);
        for (int i = 0; i < HEIGHT * WIDTH; i++)
            for (int c = 0; c < 3; c++)
                wrong += pixels[i][c] != image_sample(i % WIDTH, i / WIDTH, c, frames);
        frames++;
    }
    gpuring_consumer_free(consumer);
    gpuring_close(ring);

    if (!save(argv[1], pixels)) {
        perror(argv[1]);
        return 1;
    }
    printf("%ld images drawn by %s, %ld wrong samples\n", frames, glGetString(GL_RENDERER), wrong);
    return frames != IMAGE_FRAMES || wrong != 0;
}
