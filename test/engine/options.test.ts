import { expect, it } from 'vitest';
import { deadline, shelflife } from '../../src/index.ts';
import { scheduledSweep } from '../../src/integrations/functions/index.ts';
import { arena, DAY } from '../support/shelves.ts';
import { harness } from '../support/sqlite-harness.ts';

const policies = { codes: { expireAt: 'at' } };

it.each(
  [
    [(shelf) => shelf.sweep({ dryrun: true }), /Did you mean "dryRun"/],
    [(shelf) => shelf.sweep({ 'dry-run': true }), /Did you mean "dryRun"/],
    [(shelf) => shelf.sweep({ dryRun: null }), /true or false/],
    [(shelf) => shelf.sweep('codes'), /must be an object/],
    [(shelf) => shelf.sweep(['codes']), /must be an object/],
    [(shelf) => shelf.sweep({ approve: '9c1e07b2a4f3' }), /list of fingerprints/],
    [(shelf) => shelf.sweep({ budget: 5000 }), /has no unit/],
    [(shelf) => shelf.sweep({ signal: new AbortController() }), /AbortSignal/],
    [(shelf) => shelf.start({ dryRun: true }), /Unknown option "dryRun"/],
    [(shelf) => shelf.update({}, { replace: 'false' }), /true or false/],
    [(shelf) => shelf.apply({ dryRun: true }), /Unknown option "dryRun"/],
    [(shelf) => shelf.apply({ fix: 'no' }), /true or false/],
    [(shelf) => shelf.restore('codes', { dryrun: true }), /Did you mean "dryRun"/],
    [(shelf) => shelf.on('error', () => {}), /one of .*failure/],
    [(shelf) => shelf.onExpire('codes'), /a function/],
    [(shelf) => shelf.forecast('codes', ['tomorrow']), /list of Dates/],
    [() => shelflife({ policies, clock: Date.now }), /shelflife\/testing/],
    [() => deadline('1d', { timezone: 'Asia/Shanghai' }), /Did you mean "timeZone"/],
    [() => deadline('1d', { from: null }), /not a time/],
  ].map(([call, why]) => [String(call), call, why]),
)('refuses %s, and touches nothing', async (_, call, why) => {
  const db = await arena(harness);
  await db.seed('codes', { old: { at: db.at(-DAY) } });
  const before = db.client.serialize();
  const shelf = db.shelf(policies);
  const { code, message, hint } = await (async () => call(shelf))().catch((error) => error);
  await shelf.close();
  expect([code, `${message} ${hint}`]).toEqual(['USAGE', expect.stringMatching(why)]);
  expect(db.client.serialize().equals(before)).toBe(true);
});

it('refuses to deploy a scheduled sweep whose dry run would be real', () => {
  const schedule = 'every 60 minutes';
  expect(() => scheduledSweep({ schedule, policies, dryrun: true })).toThrow(/Unknown key "dryrun"/);
  expect(() => scheduledSweep({ schedule, policies, approve: 'abc' })).toThrow(/approve/);
  expect(scheduledSweep({ schedule, policies, region: 'us-east1', retryCount: 1, secrets: [] })).toBeTypeOf('function');
});
