// Times the console's largest views. bench/scale/console.py prepares the daemon, and reads one figure a line.
import { launch, LAPTOP } from '../tests/support/browser.js';

const { CONVENE_URL, CONVENE_TOKEN } = process.env;
const [run] = process.argv.slice(2);
const FRAMES = 180;
const PIXELS_A_FRAME = 60;

/** `ready` is there once the view has all that it shows at first. */
const VIEWS = {
  'a run with 10,000 calls': {
    path: `runs/${run}`,
    ready: '[aria-label="Steps and calls"]',
    text: '10,000 calls',
    scrolls: '.timeline',
  },
  'a list of 100,000 runs': { path: 'runs', ready: '.run-row a', scrolls: '.run-table' },
  'a pattern of 200 steps': {
    path: 'patterns/long',
    ready: '[data-id="#/steps/0"]',
    text: 'No problems',
    scrolls: '.react-flow__pane',
  },
};

const report = (figure) => console.log(JSON.stringify(figure));

/** Milliseconds from the start of the page's loading until it is painted with its data. */
async function opening(page, { ready, text = '' }) {
  await page.waitForFunction(
    ([selector, words]) => document.querySelector(selector) && document.body.textContent.includes(words),
    [ready, text],
  );
  return page.evaluate(
    () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))),
  );
}

/** The time of each frame while the view scrolls fast, shortest first. The canvas moves by wheel events. */
async function scrolling([selector, frames, deltaY]) {
  const element = document.querySelector(selector);
  const times = [];
  for (let last = await new Promise(requestAnimationFrame); times.length < frames;) {
    element.scrollTop += deltaY;
    element.dispatchEvent(new WheelEvent('wheel', { deltaY, bubbles: true, cancelable: true }));
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times.sort((a, b) => a - b);
}

const browser = await launch();
try {
  for (const [name, view] of Object.entries(VIEWS)) {
    const context = await browser.newContext({ viewport: LAPTOP });
    const first = await context.newPage();
    await first.goto(`${CONVENE_URL}/#token=${CONVENE_TOKEN}`);
    await first.close();
    const page = await context.newPage();
    await page.goto(`${CONVENE_URL}/#/${view.path}`, { waitUntil: 'commit' });
    report({ what: `${name}: opens in`, value: await opening(page, view), unit: 'ms', at_most: 1500 });
    const times = await page.evaluate(scrolling, [view.scrolls, FRAMES, PIXELS_A_FRAME]);
    report({ what: `${name}: median frame, scrolling`, value: times[FRAMES / 2], unit: 'ms', at_most: 20 });
    report({ what: `${name}: 95th percentile frame`, value: times[0.95 * FRAMES], unit: 'ms', at_most: 50 });
    await context.close();
  }
} finally {
  await browser.close();
}
