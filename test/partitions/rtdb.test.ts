import { expect, test } from 'vitest';
import { openOnTestServer } from '../support/rtdb-harness.ts';
import { openShelf } from './support.ts';

const [OLD, LIVE] = ['logs/2026/12/01', 'logs/2027/01/04'];

test('a partition that is too big to read or to remove at once goes in pieces', async () => {
  const { fixture, shelf, fill, left } = await openShelf(openOnTestServer);
  await fill([OLD, LIVE], 300);
  const { limits } = fixture.server.database;
  const before = { ...limits };
  Object.assign(limits, { write: 40, read: 40 });
  expect((await shelf.sweep({ approve: true })).policies).toMatchObject([{ removed: 300, partitions: [OLD] }]);
  Object.assign(limits, before);
  expect(await left([OLD, LIVE])).toEqual([LIVE]);
});

test('a very large partition takes several steps, and is reported once', async () => {
  const { shelf, fill, left } = await openShelf(openOnTestServer);
  await fill([OLD], 10_500);
  await fill([LIVE]);
  const steps = [];
  shelf.on('removed', ({ count, partitions }) => steps.push([count, partitions]));
  await shelf.sweep({ approve: true });
  expect(steps).toEqual([
    [9999, undefined],
    [501, [OLD]],
  ]);
  expect(await left([OLD, LIVE])).toEqual([LIVE]);
});
