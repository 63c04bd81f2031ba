/* Draws image-writer's images with OpenGL, and saves the last: gl-renderer FILE.ppm [RING]
 *
 * This process never loads CUDA. It imports the ring's descriptor as an OpenGL buffer, and a
 * fragment shader reads each slot where it lies. */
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

enum { WIDTH = 1280, HEIGHT = 720 };

static const char vertex_shader[] = "#version 450\n"
                                    "void main() { gl_Position = vec4((gl_VertexID & 1) * 4 - 1, "
                                    "(gl_VertexID & 2) * 2 - 1, 0, 1); }";

static const char fragment_shader[] =
    "#version 450\n"
    "layout(location = 0) uniform int pitch;\n"
    "layout(binding = 0) uniform samplerBuffer slot;\n"
    "out vec3 color;\n"
    "void main() {\n"
    "    int at = int(gl_FragCoord.y) * pitch + int(gl_FragCoord.x) * 3;\n"
    "    for (int c = 0; c < 3; c++) color[c] = texelFetch(slot, at + c).r;\n"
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

/* All the slots as one buffer. OpenGL takes ownership of the descriptor, so it gets a copy. */
static GLuint import_slots(const struct gpuring_memory *memory)
{
    PFNGLCREATEMEMORYOBJECTSEXTPROC create =
        EXTENSION(PFNGLCREATEMEMORYOBJECTSEXTPROC, "glCreateMemoryObjectsEXT");
    PFNGLIMPORTMEMORYFDEXTPROC import =
        EXTENSION(PFNGLIMPORTMEMORYFDEXTPROC, "glImportMemoryFdEXT");
    PFNGLNAMEDBUFFERSTORAGEMEMEXTPROC back =
        EXTENSION(PFNGLNAMEDBUFFERSTORAGEMEMEXTPROC, "glNamedBufferStorageMemEXT");
    GLuint object, buffer;

    create(1, &object);
    import(object, memory->size, GL_HANDLE_TYPE_OPAQUE_FD_EXT, dup(memory->fd));
    glCreateBuffers(1, &buffer);
    back(buffer, (GLsizeiptr)memory->size, object, 0);
    return buffer;
}

static void attach_shader(GLuint program, GLenum type, const char *source)
{
    GLuint shader = glCreateShader(type);

    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

static void prepare_drawing(void)
{
    GLuint program = glCreateProgram(), framebuffer, target, texture, vertices;

    attach_shader(program, GL_VERTEX_SHADER, vertex_shader);
    attach_shader(program, GL_FRAGMENT_SHADER, fragment_shader);
    glLinkProgram(program);
    glUseProgram(program);
    glCreateRenderbuffers(1, &target);
    glNamedRenderbufferStorage(target, GL_RGBA8, WIDTH, HEIGHT);
    glCreateFramebuffers(1, &framebuffer);
    glNamedFramebufferRenderbuffer(framebuffer, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, target);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glViewport(0, 0, WIDTH, HEIGHT);
    glCreateTextures(GL_TEXTURE_BUFFER, 1, &texture);
    glBindTextureUnit(0, texture);
    glCreateVertexArrays(1, &vertices);
    glBindVertexArray(vertices);
}

static void draw(GLuint slots, const struct gpuring_frame *frame)
{
    glTexBufferRange(GL_TEXTURE_BUFFER, GL_R8, slots, (GLintptr)frame->offset,
                     (GLsizeiptr)frame->used);
    glUniform1i(0, (GLint)frame->desc.image.pitch[0]);
    glDrawArrays(GL_TRIANGLES, 0, 3);
    glFinish(); /* the ring cannot see OpenGL's queue, so finish before releasing */

    GLenum error = glGetError();
    if (error != GL_NO_ERROR) {
        fprintf(stderr, "OpenGL error %#x\n", error);
        exit(EXIT_FAILURE);
    }
}

static bool save(const char *path, const uint8_t *pixels)
{
    FILE *file = fopen(path, "wb");

    if (!file)
        return false;
    fprintf(file, "P6\n%d %d\n255\n", WIDTH, HEIGHT);
    bool whole = fwrite(pixels, WIDTH * 3, HEIGHT, file) == HEIGHT;
    return fclose(file) == 0 && whole;
}

int main(int argc, char **argv)
{
    static uint8_t pixels[HEIGHT * WIDTH * 3];
    struct gpuring_options options = {.struct_size = sizeof options, .flags = GPURING_NO_CUDA};
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring *ring;
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;
    long frames = 0, wrong = 0;

    if (argc < 2) {
        fprintf(stderr, "usage: gl-renderer FILE.ppm [RING]\n");
        return 2;
    }
    check(gpuring_open(argc > 2 ? argv[2] : "image", &options, TIMEOUT_NS, &ring));
    check(gpuring_get_memory(ring, &memory));
    use_gpu(memory.gpu_uuid);
    GLuint slots = import_slots(&memory);
    prepare_drawing();

    check(gpuring_consumer_new(ring, NULL, &consumer));
    for (int result; (result = gpuring_acquire(consumer, NULL, TIMEOUT_NS, &frame)) != -EPIPE;) {
        check(result);
        draw(slots, frame);
        check(gpuring_release(frame, GPURING_NO_STREAM));

        glReadPixels(0, 0, WIDTH, HEIGHT, GL_RGB, GL_UNSIGNED_BYTE, pixels);
        for (int i = 0; i < HEIGHT * WIDTH * 3; i++)
            wrong += pixels[i] != image_sample(i / 3 % WIDTH, i / 3 / WIDTH, i % 3, frames);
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
