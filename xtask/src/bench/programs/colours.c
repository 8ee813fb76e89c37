/* Makes cheap calls of OpenGL, ten thousand in each frame. */
#include "common.h"

#include <EGL/egl.h>
#include <GLES2/gl2.h>

enum { FRAMES = 400, CALLS = 10000 };

int main(void) {
  EGLDisplay display = eglGetDisplay(EGL_DEFAULT_DISPLAY);
  EGLConfig config;
  eglInitialize(display, NULL, NULL);
  eglChooseConfig(display, (EGLint[]){EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_NONE}, &config, 1, &(EGLint){0});
  EGLSurface surface = eglCreatePbufferSurface(display, config, NULL);
  EGLContext context = eglCreateContext(display, config, NULL, (EGLint[]){EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE});
  if (!eglMakeCurrent(display, surface, surface, context)) return 1;
  double start = now_ns();
  for (int frame = 0; frame < FRAMES; frame++) {
    for (int call = 0; call < CALLS; call++) glClearColor(call, 0, 0, 1);
    eglSwapBuffers(display, surface);
  }
  printf("call_ns=%f\n", (now_ns() - start) / FRAMES / CALLS);
}
