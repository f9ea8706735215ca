// A real daemon in a folder of its own.
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
export const TOKEN = 'an-admin-token-for-the-tests';

const BINARY = resolve(process.env.CONVENE ?? join(ROOT, 'build/convene'));

/** A port below the ephemeral range, so that no connection takes it during a restart. */
export async function freePort() {
  for (;;) {
    const port = randomInt(20000, 32000);
    const probe = createServer().listen(port, '127.0.0.1');
    const isFree = await once(probe, 'listening').then(
      () => true,
      () => false,
    );
    await once(probe.close(), 'close');
    if (isFree) return port;
  }
}

export class Daemon {
  log = '';
  #process;

  static async start(config = {}) {
    const daemon = new Daemon();
    const listen = `127.0.0.1:${await freePort()}`;
    daemon.url = `http://${listen}`;
    daemon.folder = mkdtempSync(join(tmpdir(), 'convene-web-'));
    mkdirSync(join(daemon.folder, 'patterns'));
    const tokens = [{ name: 'admin', scopes: ['admin'], token: TOKEN }];
    daemon.config = { listen, database: 'convene.db', patterns: ['patterns'], tokens, ...config };
    await daemon.start();
    return daemon;
  }

  async start() {
    const file = this.#writeConfig();
    const child = (this.#process = spawn(BINARY, ['serve', '--config', file], { stdio: ['ignore', 'ignore', 'pipe'] }));
    child.stderr.on('data', (text) => (this.log += text));
    await once(child, 'spawn');
    while (!(await fetch(`${this.url}/readyz`).catch(() => undefined))?.ok) {
      if (child.exitCode !== null || child.signalCode) throw new Error(`the daemon did not start:\n${this.log}`);
      await sleep(20);
    }
  }

  #writeConfig() {
    const file = join(this.folder, 'convene.yaml');
    writeFileSync(file, JSON.stringify(this.config));
    return file;
  }

  /** Resolves once the daemon has logged that it read the changed config. */
  async reload(changes) {
    Object.assign(this.config, changes);
    this.#writeConfig();
    const logged = this.log.length;
    this.#process.kill('SIGHUP');
    while (!this.log.includes('reload', logged)) await once(this.#process.stderr, 'data');
  }

  async kill() {
    if (this.#process.exitCode === null && this.#process.kill('SIGKILL')) await once(this.#process, 'exit');
  }

  async stop() {
    await this.kill();
    rmSync(this.folder, { recursive: true });
  }
}
