// Debian's Chromium, and the gestures that work the builder.
import { readFileSync } from 'node:fs';
import { chromium } from 'playwright-core';

export const LAPTOP = { width: 1280, height: 720 };

export const launch = () => chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' });

export const nodeOf = (page, pointer) => page.locator(`.react-flow__node[data-id="#${pointer}"]`);

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });

export const region = (page, name) => page.getByRole('region', { name, exact: true });

/** The text that "Save file" gives. */
export async function savedFile(page) {
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Save file').click()]);
  return readFileSync(await download.path(), 'utf8');
}

async function centre(locator) {
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/** Presses on one element, and lets go on another or at a point. */
export async function drag(page, from, to) {
  const start = await centre(from);
  const end = 'x' in to ? to : await centre(to);
  await page.mouse.move(start.x, start.y);
  await page.mouse.down();
  await page.mouse.move(end.x, end.y, { steps: 3 });
  await page.mouse.up();
}

/** Drags a node from the palette. */
export const place = (page, kind, to) => drag(page, button(region(page, 'Palette'), kind), to);

/** Fills a setting of the selected node, adding it if it isn't shown. `groups` lead to a nested one. */
export async function setting(page, name, value, ...groups) {
  let form = region(page, 'Settings');
  for (const group of groups) {
    const inner = form.getByRole('group', { name: group, exact: true });
    if (!(await inner.count())) await button(form, `Add ${group}`).first().click();
    form = inner;
  }
  const control = form.getByLabel(name, { exact: true }).first();
  if (!(await control.count())) {
    const more = form.getByRole('button', { name: 'more…' }).last();
    if (await more.count()) await more.click();
    await button(form, `Add ${name}`).last().click();
  }
  if (await control.evaluate(({ tagName }) => tagName === 'SELECT')) return void (await control.selectOption(value));
  await control.fill(value);
  await control.blur();
}

/** Adds a field to a mapping whose names are the user's own. */
export async function addName(page, name) {
  const box = region(page, 'Settings').getByLabel('Add a name').first();
  await box.fill(name);
  await box.press('Enter');
}
