// Usage: npm run screenshots -- FOLDER [VIEW...]. Pictures each view of the console, in light and dark.
import { Client } from 'convene';
import { join } from 'node:path';
import { launch } from './support/browser.js';
import { Daemon, TOKEN } from './support/daemon.js';
import { PATTERNS } from './support/patterns.js';
import { setScene } from './support/scene.js';
import { viewsOf, visit } from './support/views.js';

const [folder = '../build/screenshots', ...wanted] = process.argv.slice(2);
const daemon = await Daemon.start({ patterns: [PATTERNS] });
let browser, scene;
try {
  scene = await setScene(new Client({ url: daemon.url, token: TOKEN }), 1);
  browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1360, height: 1010 }, locale: 'en-GB' });
  await page.goto(`${daemon.url}/#token=${TOKEN}`);
  for (const [name, view] of Object.entries(viewsOf(scene.runs))) {
    if (wanted.length && !wanted.includes(name)) continue;
    await visit(page, view);
    for (const colorScheme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`), animations: 'disabled' });
    }
  }
} finally {
  await Promise.all([browser?.close(), scene?.close()]);
  await daemon.stop();
}
