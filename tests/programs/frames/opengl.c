// Draws a moving triangle with GLX, or with -DEGL on OpenGL ES. The first argument adds to that: planted, mistakes, old, loose or windows.
#define GL_GLEXT_PROTOTYPES
#include <pthread.h>

#include "window.h"

#ifdef EGL
#include <EGL/egl.h>
#include <GLES3/gl32.h>
static EGLDisplay screen;
static EGLSurface surface;

static void make_context(void) {
  EGLConfig config;
  eglInitialize(screen = eglGetDisplay(display), NULL, NULL);
  eglChooseConfig(screen, (EGLint[]){EGL_RED_SIZE, 8, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_NONE}, &config, 1, &(EGLint){0});
  EGLContext context = eglCreateContext(screen, config, NULL, (EGLint[]){EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE});
  surface = eglCreateWindowSurface(screen, config, window, NULL);
  if (!eglMakeCurrent(screen, surface, surface, context)) exit(2);
  if (is("mistakes")) {
    eglBindAPI(7); /* fails in EGL */
    int first = eglGetError(), second = eglGetError();
    printf("EGL says %x then %x\n", first, second);
  }
}
#define SWAP() eglSwapBuffers(screen, surface)
#define FIND eglGetProcAddress
#define DROP_CONTEXT() eglDestroyContext(screen, eglGetCurrentContext())
#else
#include <GL/glx.h>

static void make_context(void) {
  XVisualInfo *visual = glXChooseVisual(display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
  if (!visual || !glXMakeCurrent(display, window, glXCreateContext(display, visual, NULL, True))) exit(2);
}
#define SWAP() glXSwapBuffers(display, window)
#define FIND(name) glXGetProcAddress((const GLubyte *)name)
#define DROP_CONTEXT() glXDestroyContext(display, glXGetCurrentContext())
#endif

static GLuint compile(int variant) {
  char fragment[200];
  snprintf(fragment, sizeof fragment, "#version 100\nvarying mediump vec2 place; void main() { gl_FragColor = vec4(place, %d.0 / 9999.0, 1); }", variant);
  const char *texts[] = {"#version 100\nattribute vec2 at; uniform float shift; varying vec2 place;\n"
                         "void main() { place = at; gl_Position = vec4(at.x + shift, at.y, 0, 1); }", fragment};
  GLuint program = glCreateProgram();
  for (int at = 0; at < 2; at++) {
    GLuint shader = glCreateShader(at ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
    glShaderSource(shader, 1, texts + at, NULL), glCompileShader(shader), glAttachShader(program, shader), glDeleteShader(shader);
  }
  glLinkProgram(program);
  return program;
}

static void fill(GLuint texture) {
  GLuint target;
  glGenFramebuffers(1, &target), glBindFramebuffer(GL_FRAMEBUFFER, target), glViewport(0, 0, 4096, 4096);
  glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
  glDrawArraysInstanced(GL_TRIANGLES, 0, 3, 8), glFlush();
  glBindFramebuffer(GL_FRAMEBUFFER, 0), glViewport(0, 0, WIDTH, HEIGHT), glDeleteFramebuffers(1, &target);
}

// Its calls have more floats and more integers than there are registers for.
static void draw_the_old_way(void) {
#ifndef EGL
  double points[12] = {0}, domain[4], matrix[16];
  glUseProgram(0), glLoadIdentity(), glOrtho(-2, 2, -4, 4, -8, 8), glGetDoublev(GL_MODELVIEW_MATRIX, matrix);
  glMap2d(GL_MAP2_VERTEX_3, 0.25, 1.5, 3, 2, 2.5, 3.5, 6, 2, points), glGetMapdv(GL_MAP2_VERTEX_3, GL_DOMAIN, domain);
  glNewList(1, GL_COMPILE), glBegin(GL_TRIANGLES), glVertex2f(0, 0), glVertex2f(1, 0), glVertex2f(0, 3), glEnd(), glEndList();
  glCallList(1);
  glBegin(GL_LINES), glVertex2f(-1, 0), glVertex2f(0, -3), glEnd();
  if (glGetError() || matrix[0] != 0.5 || matrix[10] != -0.125 || domain[0] != 0.25 || domain[3] != 3.5) exit(3);
#endif
}

#ifndef EGL
static void *load(void *context) {
  glXMakeCurrent(display, window, context);
  glBindBuffer(GL_ARRAY_BUFFER, 9), glBufferData(GL_ARRAY_BUFFER, 1000, (char[1000]){0}, GL_STATIC_DRAW), glFinish();
  return NULL;
}
#endif

// What old programs get away with: names that they pick themselves, and a thread that ends with its context current.
static void draw_loosely(void) {
#ifndef EGL
  GLuint samples = 0;
  pthread_t loader;
  glUseProgram(0), glBeginQuery(GL_SAMPLES_PASSED, 1), glRectf(0, 0, 1, 1), glEndQuery(GL_SAMPLES_PASSED);
  glGetQueryObjectuiv(1, GL_QUERY_RESULT, &samples), glDeleteQueries(1, (GLuint[]){1});
  glDeleteObjectARB(glCreateShader(GL_VERTEX_SHADER));
  glBindBuffer(GL_PIXEL_UNPACK_BUFFER, 8), glBufferData(GL_PIXEL_UNPACK_BUFFER, 64, (char[64]){0}, GL_STREAM_DRAW);
  glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, 4, 4, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL), glBindBuffer(GL_PIXEL_UNPACK_BUFFER, 0);
  if (glGetError() || samples != WIDTH * HEIGHT / 4) exit(3);
  XVisualInfo *visual = glXChooseVisual(display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
  GLXContext other = glXCreateContext(display, visual, glXGetCurrentContext(), True);
  pthread_create(&loader, NULL, load, other), pthread_join(loader, NULL), glXDestroyContext(display, other);
#endif
}

int main(int count, char **words) {
  open_window(count, words);
  make_context();
  GLuint program = compile(0), buffers[2], texture;
  void (*push)(GLenum, GLuint, GLsizei, const char *) = (void *)FIND("glPushDebugGroup");
  char *pixels = calloc(UPLOAD, 1);
  glGenBuffers(2, buffers); /* buffers */
  glGenTextures(1, &texture), glBindTexture(GL_TEXTURE_2D, texture);
  glBindBuffer(GL_ARRAY_BUFFER, buffers[0]);
  glBufferData(GL_ARRAY_BUFFER, 24, (float[]){-1, -1, 1, 0, 0, 1}, GL_STATIC_DRAW);
  glVertexAttribPointer(0, 2, GL_FLOAT, 0, 0, NULL), glEnableVertexAttribArray(0), glClearColor(0, 0, 0.5f, 1);
  glPixelStorei(GL_PACK_ROW_LENGTH, 100);
  Window other = is("windows") ? new_window(100) : 0;
  for (int frame = 1; frame <= FRAMES; frame++) {
    int planted = is("planted") ? frame : 0, variant = 0;
    for (double start = now(); planted && now() - start < PLANTED_S;) {
      if (planted == 20) glDeleteProgram(compile(++variant));
      else if (planted == 30) glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, 4096, 4096, 0, GL_RGBA, GL_UNSIGNED_BYTE, pixels); /* uploads */
      else if (planted == 40) fill(texture), glFinish(); /* waits */
      else if (planted != 50) break;
    }
    push(GL_DEBUG_SOURCE_APPLICATION, 0, -1, "scene"); /* label */
    glClear(GL_COLOR_BUFFER_BIT);
    glUseProgram(program), glUniform1f(0, frame / 128.0f);
    
    glDrawArrays(GL_TRIANGLES, 0, 3); /* draws */
    glPopDebugGroup();
    if (is("old")) draw_the_old_way();
    if (is("loose") && frame == 9) draw_loosely();
    if (is("mistakes") && frame >= 5) glEnable(7); /* fails */
    SWAP();
#ifndef EGL
    GLXContext context = glXGetCurrentContext();
    if (other) glXMakeCurrent(display, other, context), glXSwapBuffers(display, other), glXMakeCurrent(display, window, context);
#endif
  }
  GLint length, first = glGetError(), second = glGetError();
  glGetIntegerv(GL_PACK_ROW_LENGTH, &length), glFinish();
  printf("errors %x %x length %d\n", first, second, length);
  save_picture();
  glDeleteBuffers(is("mistakes") ? 1 : 2, buffers), glDeleteTextures(1, &texture), glDeleteProgram(program);
  DROP_CONTEXT();
}
