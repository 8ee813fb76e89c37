// The frames of a real OpenGL program.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { build, eventually, folder, hetscope, open, serve } from "./harness.js";
import { goTo, shows, table } from "./screen.js";

build("gcc", "frames/opengl.c", "opengl", "-lGL", "-lX11");
hetscope("record", "-q", "-o", "t", "--capture-frame", "10", "--", "xvfb-run", "-a", "./opengl", "planted");
const { url } = await serve("t");
const imageWidth = (page) => page.locator(".one-frame img").evaluate((image) => image.naturalWidth);

test("the captured frame has its image and arguments, and a stutter leads to its calls", async (t) => {
  const page = await open(t, url);
  await shows(page, ".verdict", "60 frames at");
  await goTo(page, "Frames");
  await shows(page, ".one-frame", "glDrawArrays(mode=GL_TRIANGLES, first=0, count=3)");
  await eventually(async () => assert.equal(await imageWidth(page), 64));
  await page.getByRole("button", { name: "Time", exact: true }).click();
  await eventually(async () => assert.ok((await table(page, "stutters", "Frame", "Cause")).includes("20 compilation")));
  await page.getByRole("link", { name: "20", exact: true }).click();
  await shows(page, ".one-frame", "glLinkProgram");
});

test("a bar leads to its frame", async (t) => {
  const page = await open(t, url, { page: "frames" });
  await shows(page, ".frame-title", "Frame 10");
  const { x, y, width } = await page.locator(".frame-chart").boundingBox();
  await page.mouse.click(x + width - 3, y + 100);
  await shows(page, ".frame-title", "Frame 60");
  await shows(page, ".one-frame", "glXSwapBuffers");
});

test("a single file holds the captured frame", async (t) => {
  hetscope("view", "t", "--html", "t.html");
  const page = await open(t, pathToFileURL(join(folder, "t.html")).href, { page: "frames" });
  await eventually(async () => assert.equal(await imageWidth(page), 64));
});
