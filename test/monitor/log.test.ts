import { pino } from 'pino';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { Events } from '../../src/engine/events.ts';
import { logEvents } from '../../src/monitor/index.ts';
import { ShelflifeError } from '../../src/policy/error.ts';
import { startNode } from '../support/command.ts';
import { setting } from './setting.ts';

function capture(shelf) {
  const lines = [];
  const stop = logEvents(shelf, pino({ base: null }, { write: (line) => lines.push(JSON.parse(line)) }));
  return { lines, stop };
}

afterEach(() => vi.useRealTimers());

describe('logEvents', () => {
  it('sums up removals, and logs the rest when it stops', () => {
    vi.useFakeTimers();
    const events = new Events();
    const { lines, stop } = capture(events);
    for (let step = 1; step <= 200; step++) events.emit('removed', { policy: 'a', count: 10, lateness: [step, 1] });
    events.emit('progress', { policy: 'a', removed: 2000, left: 500, perSecond: 400 });
    expect(lines).toEqual([]);
    vi.advanceTimersByTime(5000);
    events.emit('removed', { policy: 'a', count: 1, lateness: [7] });
    stop();
    events.emit('lease', { policy: 'a', held: true });
    expect(lines.map(({ msg }) => msg)).toEqual([
      'Removed 2,000 records, at most 200ms late. About 500 records to go.',
      'Removed 1 record, at most 7ms late.',
    ]);
  });

  it('logs a failure that repeats once a minute, and never its cause', () => {
    vi.useFakeTimers();
    const events = new Events();
    const { lines } = capture(events);
    const error = new ShelflifeError('UNREACHABLE', 'It is away.', { hint: 'Wait.', cause: new Error('private') });
    for (let second = 0; second < 90; second++) {
      events.emit('failure', { policy: 'a', error, retrying: false });
      vi.advanceTimersByTime(1000);
    }
    expect(lines).toMatchObject(Array(2).fill({ level: 50, code: 'UNREACHABLE', msg: 'It is away.', hint: 'Wait.' }));
    expect(JSON.stringify(lines)).not.toContain('private');
  });

  it("tells of a real worker's doings without the contents or ids of records", async () => {
    const { open, add, db } = await setting();
    await add(3, -1000);
    await db.put('sessions', { 'private-id': { expiresAt: 'private-contents' } });
    const shelf = open();
    const { lines, stop } = capture(shelf);
    await shelf.start();
    await expect
      .poll(() => lines.map(({ event }) => event))
      .toEqual(expect.arrayContaining(['lease', 'state', 'stuck']));
    await expect.poll(() => db.all('sessions').then(Object.keys)).toEqual(['private-id']);
    await shelf.close();
    stop();
    expect(lines).toContainEqual(expect.objectContaining({ event: 'removed', policy: 'sessions', removed: 3 }));
    expect(JSON.stringify(lines)).not.toContain('private');
  });
});

describe('createLogger', () => {
  async function output({ terminal, json = false, env = {} }) {
    const program = `
      import { WriteStream } from 'node:tty';
      import { createLogger } from 'shelflife/monitor';
      if (${terminal}) Object.assign(process.stdout, { isTTY: true, hasColors: WriteStream.prototype.hasColors });
      createLogger({ json: ${json} }).warn({ policy: 'a\\u001b[2J\\nb', hint: 'Approve it.' }, 'Held.');`;
    const base = {
      TERM: 'xterm-256color',
      CI: undefined,
      NO_COLOR: undefined,
      FORCE_COLOR: undefined,
      TZ: 'Asia/Shanghai',
    };
    const run = await startNode(['--input-type=module', '-e', program], { env: { ...base, ...env } }).exited;
    expect(json ? run.stdout : run.stderr).toBe('');
    return json ? run.stderr : run.stdout;
  }

  it.each([{ terminal: false }, { terminal: true, json: true }])('writes JSON with %j', async (options) => {
    expect(JSON.parse(await output(options))).toMatchObject({ level: 'warn', msg: 'Held.', hint: 'Approve it.' });
  });

  it('writes one plain line with its zone on a terminal, in colour unless NO_COLOR is set', async () => {
    expect(await output({ terminal: true, env: { NO_COLOR: '1' } })).toMatch(
      /^\[\d\d:\d\d:\d\d \+0800\] WARN: a \[2J b: Held\. Approve it\.\n$/,
    );
    expect(await output({ terminal: true })).toContain('\u001b[33mWARN');
  });
});
