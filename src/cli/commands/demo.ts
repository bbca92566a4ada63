import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHistogram, type RecordableHistogram } from 'node:perf_hooks';
import type { Command } from 'commander';
import { rest } from '../../engine/waiting.ts';
import { counted } from '../../engine/wording.ts';
import { describePolicy } from '../../policy/describe.ts';
import { parseDuration } from '../../policy/duration.ts';
import type { Shelf } from '../../shelf.ts';
import { shelflife } from '../../shelflife.ts';
import { DEMO_POLICIES, type DemoTable, DemoTraffic } from '../demo-traffic.ts';
import { paint, print, printJson } from '../output.ts';
import { type Globals, interruption } from '../session.ts';
import { table } from '../table.ts';

interface Options extends Globals {
  for?: string;
  listen?: string;
}

interface Figures {
  policy: DemoTable;
  written: number;
  removed: number;
  stored: number;
  latenessMs: { p50: number; p99: number };
}

const NEXT_STEPS = `
To point shelflife at your own database:
  shelflife doctor mongodb://localhost/app    see what is not expiring, and why (or sqlite:app.db, firestore://PROJECT)
  shelflife init mongodb://localhost/app      write shelflife.yaml from what is there
  shelflife sweep --dry-run                   see what would go
  shelflife run                               remove it on time
To watch this demo on the dashboard: shelflife demo --listen 8080`;

function measure(shelf: Shelf<DemoTable>, traffic: DemoTraffic): () => Figures[] {
  const tallies = new Map<DemoTable, { removed: number; lateness: RecordableHistogram }>();
  for (const policy of Object.keys(DEMO_POLICIES))
    tallies.set(policy as DemoTable, { removed: 0, lateness: createHistogram() });
  shelf.on('removed', ({ policy, count, lateness }) => {
    const tally = tallies.get(policy);
    if (!tally) return;
    tally.removed += count;
    for (const ms of lateness) tally.lateness.record(Math.max(1, Math.ceil(ms)));
  });
  return () =>
    [...tallies].map(([policy, { removed, lateness }]) => ({
      policy,
      written: traffic.written[policy],
      removed,
      stored: traffic.stored(policy),
      latenessMs: { p50: lateness.percentile(50), p99: lateness.percentile(99) },
    }));
}

function draw(figures: readonly Figures[]): string {
  const rows = figures.map(({ policy, written, removed, stored, latenessMs: { p50, p99 } }) => [
    policy,
    written,
    removed,
    removed > 0 ? `${p50} ms / ${p99} ms` : undefined,
    stored,
    { painted: paint('cyan', '█'.repeat(Math.min(Math.ceil(stored / 12), 22))) },
  ]);
  return table(['policy', 'written', 'expired', 'late (p50 / p99)', 'stored', ''], rows);
}

/** Has the terminal cut long lines, as a line that wrapped would not be drawn over. */
const unwrapped = (text: string): string => `\u001b[?7l${text}\u001b[?7h`;

/** On a terminal the table is redrawn in place; elsewhere there is a line a second. */
async function show(read: () => Figures[], until: AbortSignal): Promise<void> {
  const { isTTY } = process.stdout;
  for (let frame = 0; !until.aborted; frame++) {
    const figures = read();
    if (isTTY) process.stdout.write(`${unwrapped(draw(figures))}\n`);
    else if (frame > 0)
      print(
        `${frame}s  ${figures.map((one) => `${one.policy}: ${one.stored} stored, ${one.removed} expired`).join('; ')}`,
      );
    await rest(isTTY ? 100 : 1000, until);
    if (!isTTY) continue;
    process.stdout.moveCursor(0, -figures.length - 1);
    process.stdout.clearScreenDown();
  }
}

async function demo({ for: length, listen: address, json }: Options, path: string): Promise<void> {
  const time = length === undefined && address !== undefined ? 2 ** 31 - 1 : parseDuration(length ?? '10s');
  const over = new AbortController();
  interruption().addEventListener('abort', () => over.abort());
  const traffic = new DemoTraffic(path);
  const shelf = shelflife({ store: `sqlite:${path}`, policies: DEMO_POLICIES });
  const read = measure(shelf, traffic);
  let server: { url: string; close(): Promise<void> } | undefined;
  try {
    if (address !== undefined) server = await (await import('../../monitor/listen.ts')).listen(shelf, { address });
    await shelf.start();
    void rest(time, over.signal).then(() => over.abort());
    if (json) {
      await rest(time, over.signal);
      return printJson({ policies: read() });
    }
    print('An application is writing to a temporary SQLite file, and shelflife runs these policies on it:\n');
    for (const policy of shelf.policies) print(`  ${describePolicy(policy)}`);
    print(server ? `\nThe dashboard is at ${server.url}  (Ctrl+C stops)\n` : '');
    await show(read, over.signal);
    const figures = read();
    const removed = figures.reduce((sum, one) => sum + one.removed, 0);
    print(`${process.stdout.isTTY ? '' : '\n'}${draw(figures)}\n`);
    print(`${counted(removed)} expired. "Late" is the measured time from a record's deadline to its deletion.`);
    print(NEXT_STEPS);
  } finally {
    await Promise.all([server?.close(), shelf.close()]);
    traffic.stop();
  }
}

export function define(command: Command): void {
  command
    .option('--for <duration>', 'how long to run (default: 10s, or until stopped with --listen)')
    .option('--listen <host:port>', 'also serve the dashboard')
    .action(async () => {
      const dir = mkdtempSync(join(tmpdir(), 'shelflife-demo-'));
      await demo(command.optsWithGlobals(), join(dir, 'demo.db')).finally(() => rmSync(dir, { recursive: true }));
    });
}
