import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const LOOPBACK_ONLY = new URL('./loopback-only.js', import.meta.url).href;

/** A folder that lasts as long as the test. */
export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), 'shelflife-test-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** A folder with a shelflife.yaml in it, from text or from an object. */
export function project(config, dir = tempDir()) {
  writeFileSync(join(dir, 'shelflife.yaml'), typeof config === 'string' ? config : stringify(config));
  return dir;
}

/** Starts `node ARGS`, and kills it when the test ends. `stdout` and `stderr` grow while it runs. */
export function startNode(args, { cwd = undefined, env = {} } = {}) {
  const child = spawn(process.execPath, ['--import', LOOPBACK_ONLY, ...args], { cwd, env: { ...process.env, ...env } });
  const run = { child, stdout: '', stderr: '', exited: undefined };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      run[stream] += text;
    });
  }
  run.exited = once(child, 'close').then(([code, signal]) => ({
    code,
    signal,
    stdout: run.stdout,
    stderr: run.stderr,
  }));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await run.exited;
  });
  return run;
}

/** Starts the built `shelflife ARGS`. */
export const startCommand = (args, options) => startNode([MAIN, ...args], options);

/** Runs it to its end: `{ code, stdout, stderr }`. */
export const command = (args, options) => startCommand(args, options).exited;
