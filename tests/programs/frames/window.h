// A window of 64 by 48 pixels, and what it shows.
#include <X11/Xlib.h>
#include <X11/Xutil.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WIDTH = 64, HEIGHT = 48, FRAMES = 60, UPLOAD = 64 << 20 };
// What is planted takes this long, which is far more than a busy machine adds to a frame.
static const double PLANTED_S = 0.4;

static Display *display;
static Window window;
static const char *mode = "plain";

static int is(const char *name) { return !strcmp(mode, name); }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static Window new_window(int x) {
  Window made = XCreateSimpleWindow(display, DefaultRootWindow(display), x, 0, WIDTH, HEIGHT, 0, 0, 0);
  XMapWindow(display, made);
  XSync(display, False);
  return made;
}

static void open_window(int count, char **words) {
  if (count > 1) mode = words[1];
  XInitThreads();
  if (!(display = XOpenDisplay(NULL))) exit(2);
  window = new_window(0);
}

// As red, green and blue, from the top row on.
static void save_picture(void) {
  XSync(display, False);
  XImage *image = XGetImage(display, window, 0, 0, WIDTH, HEIGHT, AllPlanes, ZPixmap);
  FILE *file = fopen("picture", "w");
  for (int at = 0; at < WIDTH * HEIGHT * 3; at++) fputc(XGetPixel(image, at / 3 % WIDTH, at / 3 / WIDTH) >> (16 - at % 3 * 8), file);
  fclose(file);
}
