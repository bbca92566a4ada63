import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { expect } from 'vitest';
import { project, startNode } from '../support/command.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { archived, collect, depthOf, EMPTY } from './setting.ts';

const WORKER = fileURLToPath(new URL('./killed-worker.js', import.meta.url));

/** Kills a real process at seeded moments, each time with more boards to expire, and then checks every record. */
export async function survivesKills(harness, kills, seed) {
  const db = await arena(harness);
  const boards = {
    expireAt: 'at',
    archive: { dir: 'archive' },
    cascade: [{ collection: 'cards', foreignKey: 'board' }],
  };
  const cwd = project({ store: db.url, policies: { boards } });
  await db.seed('boards', { live: { at: db.at(DAY) } });
  await db.seed('cards', { kept: { board: 'live' } }, ['board']);
  const [parents, children] = [[], []];
  for (const [round, delay] of fc.sample(fc.nat(80), { seed, numRuns: kills, unbiased: true }).entries()) {
    const added = many(40, `b${round}-`, (n) => ({ at: db.at(-DAY - n), title: `title b${round}-${n}` }));
    const cards = many(80, `c${round}-`, (n) => ({ board: `b${round}-${n >> 1}` }));
    await db.put('cards', cards);
    await db.put('boards', added);
    parents.push(...Object.keys(added));
    children.push(...Object.keys(cards));
    const { signal, stderr } = await startNode([WORKER, String(delay)], { cwd, env: db.env }).exited;
    expect([signal, stderr]).toEqual(['SIGKILL', '']);
  }

  const shelf = db.shelf({ boards }, { baseDir: cwd });
  const events = collect(shelf, 'boards');
  expect((await shelf.sweep()).policies[0].error).toBeUndefined();
  const written = readFileSync(join(cwd, 'events.jsonl'), { encoding: 'utf8', flag: 'a+' }).split('\n').slice(0, -1);
  events.push(...written.map((line) => JSON.parse(line)));
  expect(new Set(events.map(({ data }) => data.title))).toEqual(new Set(parents.map((id) => `title ${id}`)));
  expect(new Set(events.map(({ eventId }) => eventId)).size).toBe(parents.length);
  const inArchive = archived(join(cwd, 'archive'), 'boards').map(({ id }) => id);
  expect(new Set(inArchive)).toEqual(new Set([...parents, ...children]));
  expect([await db.ids('boards'), await db.ids('cards'), await depthOf(shelf)]).toEqual([['live'], ['kept'], EMPTY]);
}
