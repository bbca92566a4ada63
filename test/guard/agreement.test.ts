import fc from 'fast-check';
import { Decimal128, Long, ObjectId, Timestamp } from 'mongodb';
import { expect, test } from 'vitest';
import { isExpired } from '../../src/policy/expiry.ts';
import { NOW, useDatabase } from './setting.ts';

const setting = useDatabase();
const HOUR = 3_600_000;
const { constantFrom: pick, oneof } = fc;

const timesAround = (now) =>
  oneof(pick(-1000, -1, 0, 1, 999, 1000), fc.integer({ min: -3 * HOUR, max: 3 * HOUR }), pick(-HOUR, 1 - HOUR)).map(
    (span) => now + span,
  );

const isoAround = (now) =>
  fc
    .tuple(
      timesAround(now),
      pick(
        ['Z', 0],
        ['z', 0],
        [' UTC', 0],
        ['+08:00', 8],
        ['-0530', -5.5],
        ['+14', 14],
        ['+14:30', 14.5],
        ['', 0],
        ['', -4],
        ['', -5],
      ),
      pick('T', ' '),
      pick(10, 16, 19, 21, 23, 23, 23),
      pick('', '', '', '0', '000000001'),
    )
    .map(([time, [zone, hours], separator, length, finer]) => {
      const text = new Date(time + hours * HOUR).toISOString().slice(0, length).replace('T', separator);
      return length === 10 ? text : text + (length === 23 ? finer : '') + zone;
    });

const junk = pick(
  ...[null, undefined, 0, -1, 5, Number.NaN, true, {}, [], new Timestamp({ t: 1, i: 1 }), new Date(-5)],
  ...['', 'soon', '2020-02-30', '2020-13-01', '2020-01-00', '0001-01-01', '2020-01-01T24:00Z', '2020-01-01T00:00Z\n'],
  ...['2020-01-01T00:00:00,5Z', '9999-12-99', '2020-01-01Z'],
);

function recordsAround(now) {
  const times = timesAround(now);
  const time = oneof(
    times.map((ms) => new Date(ms)),
    oneof(times, times.map(Long.fromNumber)),
    times.map((ms) => ms / 1000),
    times.map((ms) => Decimal128.fromString(String(Math.floor(ms / 1000)))),
    times.map((ms) => ObjectId.createFromTime(Math.floor(ms / 1000))),
    { arbitrary: isoAround(now), weight: 4 },
    junk,
  );
  const value = oneof(
    { arbitrary: time, weight: 6 },
    fc.array(oneof(time, fc.array(time, { maxLength: 1 })), { maxLength: 3 }),
  );
  const holder = fc.record({ at: value });
  const word = pick('debug', 'DEBUG', 'débug', 'debug\n', 'de', 'debugs', 'a.c', 'abc', '', '10', '9', ']', null, 3);
  const fields = {
    at: value,
    meta: oneof(holder, holder, fc.array(holder, { maxLength: 2 }), junk),
    level: oneof(word, word, fc.array(word, { maxLength: 2 })),
  };
  const records = fc.sample(fc.record(fields, { requiredKeys: ['at'], noNullPrototype: true }), {
    numRuns: 500,
    seed: 4,
  });
  return records.map((record, _id) => ({ _id, ...record }));
}

/** The guard must show just the records that `isExpired` spares, on the server's path and on the point read's. */
async function expectAgreement({ raw, guarded, shelf }, now, options = {}) {
  const all = await raw.find().toArray();
  const isLive = (record) => !shelf.policies.some((policy) => isExpired(policy, record, now));
  const shown = new Set(await guarded.distinct('_id', {}, options));
  expect(all.filter((record) => shown.has(record._id) !== isLive(record))).toEqual([]);
  expect(shown.size).toBeLessThan(all.length);
  for (const record of all.slice(0, 10)) {
    expect(await guarded.findOne({ _id: record._id })).toEqual(isLive(record) ? record : null);
  }
}

test.each(['date', 'millis', 'seconds', 'objectId', 'iso'])('hides exactly what is expired as %s', async (format) => {
  const policies = [
    { since: 'at', keep: '1h', format },
    { since: 'meta.at', keep: '0s', format },
    ...(format === 'date' ? [{ since: 'at.1', keep: '0s', format }] : []),
  ];
  await expectAgreement(await setting(policies, recordsAround(NOW)), NOW);
});

test.each([
  ['the clocks go forward', Date.UTC(2030, 2, 10, 7, 20)],
  ['the clocks go back', Date.UTC(2030, 10, 3, 6, 20)],
  ['nothing happens', NOW],
])("reads text with no zone in the policy's zone when %s", async (_, now) => {
  const place = await setting({ expireAt: 'at', format: 'iso', timeZone: 'America/New_York' }, recordsAround(now));
  for (const moment of [now - HOUR, now]) {
    place.clock.set(moment);
    await expectAgreement(place, moment);
  }
});

test("means the same by `where` under the user's collation", async () => {
  const place = await setting(
    undefined,
    recordsAround(NOW)
      .map((record) => ({ ...record, at: new Date(0) }))
      .slice(0, 150),
  );
  const collation = { locale: 'en', strength: 1, numericOrdering: true, alternate: 'shifted' };
  const tests = [
    ...['debug', 'a.c', '', null, 3].flatMap((value) => [{ $eq: value }, { $ne: value }]),
    ...['debug', '9', ']'].flatMap((value) => [{ $lt: value }, { $lte: value }, { $gt: value }, { $gte: value }]),
    { $in: ['debug', ']', null] },
    { $nin: ['DEBUG', 3] },
    { $exists: false },
  ];
  for (const level of tests) {
    await place.shelf.update({ [place.name]: { expireAt: 'at', where: { level } } });
    await expectAgreement(place, NOW, { collation });
  }
});
