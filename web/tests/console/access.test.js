// Every view, in light and dark at a small laptop's width, checked by axe-core.
import axe from 'axe-core';
import { expect, onTestFinished, test } from 'vitest';
import { useConsole } from '../support/console.js';
import { setScene } from '../support/scene.js';
import { viewsOf, visit } from '../support/views.js';

const world = useConsole();

async function violations(page, options) {
  const found = await page.evaluate(
    async (given) => (await window.axe.run({ ...given, resultTypes: ['violations'] })).violations,
    options,
  );
  return found.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html}\n${failureSummary}`));
}

const overflows = (page) =>
  page.evaluate(() => [...document.querySelectorAll('html, main')].some((box) => box.scrollWidth > box.clientWidth));

const ground = (page) => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);

test('no view breaks a rule or overflows', async () => {
  const scene = await setScene(world.client);
  onTestFinished(scene.close);
  const page = await world.open('', { viewport: { width: 1024, height: 700 } });
  await page.evaluate(axe.source);
  for (const [name, view] of Object.entries(viewsOf(scene.runs))) {
    await page.emulateMedia({ colorScheme: 'light' });
    await visit(page, view);
    expect.soft(await violations(page), `${name} in light`).toEqual([]);
    expect.soft(await overflows(page), `${name} overflows`).toBe(false);
    // Only the colours differ.
    await page.emulateMedia({ colorScheme: 'dark' });
    expect
      .soft(await violations(page, { runOnly: ['color-contrast', 'link-in-text-block'] }), `${name} in dark`)
      .toEqual([]);
  }
});

test("the theme is the system's until one is chosen, which is remembered", async () => {
  const page = await world.open('', { colorScheme: 'dark' });
  const dark = await ground(page);
  await page.getByRole('button', { name: 'Use the light theme' }).click();
  await page.reload();
  await expect.poll(() => ground(page)).not.toBe(dark);
  await page.getByRole('button', { name: 'Use the dark theme' }).click();
  await expect.poll(() => ground(page)).toBe(dark);
});
