import { inspect } from 'node:util';
import type { Core } from '../engine/core.ts';
import { shellWord } from '../engine/wording.ts';
import { describePolicy } from '../policy/describe.ts';
import { formatDuration } from '../policy/duration.ts';
import { deadlineOf, timeOf } from '../policy/expiry.ts';
import { valueAt } from '../policy/field-path.ts';
import { type FieldPolicy, targetOf } from '../policy/policy.ts';
import { nearest } from '../policy/suggest.ts';
import { formatThatFits, type Problem } from '../policy/time-format.ts';
import { formatTime } from '../policy/time-zone.ts';
import { holdOf } from './checks/progress.ts';
import { explainPartition } from './explain-partition.ts';
import { capitalized } from './finding.ts';
import type { Inspector, StoredRecord } from './inspector.ts';
import { matches } from './matches.ts';
import { asPolicy } from './native-meaning.ts';
import { timeFields } from './time-fields.ts';

/** When one record expires under one policy. */
export interface Explanation {
  readonly policy: string;
  readonly collection: string;
  readonly id: string;
  /** `absent`: there is no such record. `expired`: it is past its deadline, and still stored. */
  readonly state: 'live' | 'expired' | 'never' | 'absent';
  /** The policy in plain words. */
  readonly rule: string;
  readonly field?: string;
  /** What the field holds, written so that its type shows. */
  readonly stored?: string;
  /** `at` is in milliseconds since 1970. `local` is in the policy's `timeZone`, or else in the host's. */
  readonly deadline?: { readonly at: number; readonly utc: string; readonly local: string };
  /** The milliseconds until the deadline by the database's clock: negative once it has passed. */
  readonly left?: number;
  /** Why it never expires. `excluded`: it does not match `where`. */
  readonly reason?: Problem | 'excluded';
  readonly message: string;
  /** What else bears on it: a fix, a rule that deletes it sooner, a policy that is held or paused. */
  readonly notes: readonly string[];
}

/** What a record, or a partition, says of itself. */
export type Reading = Pick<Explanation, 'field' | 'stored' | 'reason' | 'notes'> & {
  readonly expiry: number | string;
};

function whyNever(policy: FieldPolicy, record: StoredRecord, reason: Problem): [why: string, ...notes: string[]] {
  const { field, format } = policy;
  const fits = formatThatFits(valueAt(record.data, field));
  switch (reason) {
    case 'missing': {
      const meant = nearest(
        field,
        timeFields([record], () => true).map((guess) => guess.field),
      );
      return [`it has no ${field}`, ...(meant ? [`It does have "${meant}".`] : [])];
    }
    case 'null':
      return [`its ${field} is null`];
    case 'marker':
      return [`its ${field} is a "never" marker`];
    case 'no-zone':
      return [`its ${field} is text with no zone`, "Set the policy's `timeZone` to the zone that it was written in."];
    default:
      return fits && fits !== format
        ? [`its ${field} is stored as ${fits}, not ${format}`, 'To convert it, run: shelflife apply --fix']
        : [`its ${field} is no time in the format ${format}`];
  }
}

/** The other policies and the native rules that take the record before `deadline`. */
async function rivals(
  core: Core,
  inspector: Inspector,
  policy: FieldPolicy,
  record: StoredRecord,
  deadline: number,
): Promise<string[]> {
  const notes: string[] = [];
  const note = (title: string, time: unknown): void => {
    if (typeof time === 'number' && time < deadline) notes.push(`${title} takes it at ${formatTime(time, 'UTC')}.`);
  };
  for (const other of core.covering(policy.collection)) {
    const time = timeOf(other, record.data);
    if (typeof time === 'number' && (await matches(inspector, other, record)))
      note(`The policy "${other.name}"`, time + other.keep);
  }
  for (const ttl of (await inspector.native?.list(policy.collection).catch(() => [])) ?? []) {
    if (!ttl.opaque) note(capitalized(ttl.title), deadlineOf(asPolicy(ttl, core.store.dialect), record.data));
  }
  return notes;
}

async function explainRecord(core: Core, policy: FieldPolicy, id: unknown): Promise<Reading | undefined> {
  const inspector = await core.store.inspector();
  const record = await inspector.find(policy, id);
  if (!record) return undefined;
  const time = (await matches(inspector, policy, record)) ? timeOf(policy, record.data) : 'excluded';
  const value =
    valueAt(record.data, policy.field) ??
    (policy.arrays ? record.data[policy.field.split('.')[0] as string] : undefined);
  const shown = time === 'null' ? null : time === 'missing' ? undefined : value;
  const stored =
    shown === undefined
      ? undefined
      : inspect(shown, { breakLength: Infinity, maxStringLength: 200, maxArrayLength: 10 });
  const notes = await rivals(core, inspector, policy, record, typeof time === 'number' ? time + policy.keep : Infinity);
  const base = { field: policy.field, stored };
  if (typeof time === 'number') return { ...base, expiry: time + policy.keep, notes };
  const [why, ...fixes] = time === 'excluded' ? ['it does not match `where`'] : whyNever(policy, record, time);
  return { ...base, expiry: why, reason: time, notes: [...fixes, ...notes] };
}

/** When one record expires, or why it never will. Read-only. */
export async function explain(core: Core, name: string, id: unknown): Promise<Explanation> {
  const policy = core.policy(name);
  const shownId = typeof id === 'object' && id?.constructor === Object ? inspect(id) : String(id);
  const base = { policy: name, collection: targetOf(policy), id: shownId, rule: describePolicy(policy) };
  const reading = await (policy.kind === 'field'
    ? explainRecord(core, policy, id)
    : explainPartition(core, policy, shownId));
  if (!reading)
    return { ...base, state: 'absent', message: 'There is no such record. It may have expired and gone.', notes: [] };
  const { expiry, ...rest } = reading;
  if (typeof expiry === 'string')
    return { ...base, ...rest, state: 'never', message: `This policy never expires it: ${expiry}.` };

  const left = expiry - (await core.clock.now());
  const local = formatTime(expiry, policy.timeZone === 'UTC' ? undefined : policy.timeZone);
  const timing = { ...base, ...rest, deadline: { at: expiry, utc: formatTime(expiry, 'UTC'), local }, left };
  if (left > 0) return { ...timing, state: 'live', message: `It expires in ${formatDuration(left, 2)}.` };

  const index = await core
    .sweeper(policy)
    .check()
    .catch(() => 'broken' as const);
  const hold = index === 'broken' ? undefined : await holdOf(core, policy, index);
  const { paused } = await core.ledger.policy(name);
  const why = [
    hold && `The policy is held. ${hold} To approve it, run: shelflife apply`,
    paused && `The policy is paused. Run: shelflife resume ${shellWord(name)}`,
    index === 'broken' && 'The policy cannot run. To see why, run: shelflife doctor',
  ].find((note) => typeof note === 'string');
  const notes = [why ?? 'The next sweep removes it.', ...rest.notes];
  return {
    ...timing,
    state: 'expired',
    message: `It expired ${formatDuration(left, 2)} ago, and is still stored.`,
    notes,
  };
}
