// The built command, in a process of its own.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { inTempDir, timed } from './measure.js';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const PRINT_PEAK = new URL('peak.js', import.meta.url).href;

export const node = (args, cwd) => promisify(execFile)(process.execPath, args, { cwd });

const withConfig = (config, work) =>
  inTempDir((cwd) => {
    writeFileSync(join(cwd, 'shelflife.json'), JSON.stringify(config));
    return work(cwd);
  });

/** `shelflife sweep --yes`, which must remove `due` records. Gives its milliseconds from launch to exit, and its peak MB. */
export const sweepByCommand = (config, due) =>
  withConfig(config, async (cwd) => {
    const { result, took } = await timed(() => node(['--import', PRINT_PEAK, MAIN, 'sweep', '--yes', '--json'], cwd));
    const { removed } = JSON.parse(result.stdout);
    if (removed !== due) throw new Error(`${removed} records went, not ${due}.`);
    return { took, memory: Math.max(...[...result.stderr.matchAll(/peak (\d+)/g)].map(([, size]) => size / 1024)) };
  });

/** Runs `work` beside `shelflife run`, once that holds every policy's lease and has settled. */
export const withWorker = (config, work) =>
  withConfig(config, async (cwd) => {
    const worker = spawn(process.execPath, [MAIN, 'run', '--yes'], { cwd, stdio: ['ignore', 'pipe', 'inherit'] });
    const closed = once(worker, 'close');
    try {
      let log = '';
      worker.stdout.on('data', (text) => (log += text));
      while (log.split('"held":true').length <= Object.keys(config.policies).length) {
        if (worker.exitCode !== null) throw new Error(`The worker has ended:\n${log}`);
        await sleep(50);
      }
      await sleep(1500);
      return await work();
    } finally {
      worker.kill();
      await closed;
    }
  });
