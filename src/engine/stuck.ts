import type { FieldPolicy, Policy } from '../policy/policy.ts';
import { nearest } from '../policy/suggest.ts';
import { type Format, formatThatFits, type Problem, readTime } from '../policy/time-format.ts';
import type { Core } from './core.ts';
import type { Stuck } from './report.ts';
import type { Probe } from './sweeper.ts';
import { counted } from './wording.ts';

const EXAMPLES = 3;

type Group = { reason: Problem; fits: Format | undefined; count: number; atLeast: boolean; ids: string[] };

function word({ reason, fits }: Group, field: string, format: Format): [what: string, hint: string] {
  const convert = `Set \`format: ${fits}\` if they are the rule, or convert them with \`shelflife apply --fix\`.`;
  const rewrite = `Store it as ${format}.`;
  switch (reason) {
    case 'missing':
      return [`${field} is missing`, 'Give them one, unless they are meant to stay.'];
    case 'null':
      return [`${field} is null`, 'Give them a time, unless they are meant to stay.'];
    case 'marker':
      return [`${field} is a "never" marker, such as 0 or -1`, 'Give them a time, unless they are meant to stay.'];
    case 'no-zone':
      return [`${field} is text with no zone`, "Set the policy's `timeZone` to the zone that it was written in."];
    case 'unit':
      return fits
        ? [`${field} looks like ${fits}, not ${format}`, convert]
        : [`${field} is too small or too large to be a time in ${format}`, rewrite];
    case 'type':
    case 'unreadable':
      return fits
        ? [`${field} is stored as ${fits}, not ${format}`, convert]
        : [`${field} is not a time in the format ${format}`, rewrite];
  }
}

function noField({ field, expected }: FieldPolicy, { suspects, otherFields = [] }: Probe): Stuck {
  const meant = nearest(field, otherFields);
  const known = otherFields.length > 0 ? ` They have: ${otherFields.slice(0, 12).join(', ')}.` : '';
  return {
    reason: 'no-field',
    count: suspects.reduce((sum, { count }) => sum + count, 0),
    atLeast: suspects.length === 0 || suspects.some(({ atLeast }) => atLeast),
    ids: suspects.flatMap(({ ids }) => ids).slice(0, EXAMPLES),
    // A field such as deletedAt is on no record until something has been deleted.
    attention: expected || meant !== undefined,
    message: `No record has the field "${field}", so nothing can expire.`,
    hint: meant ? `Did you mean "${meant}"?` : `Name the field that holds the time.${known}`,
  };
}

/** The records of a policy that cannot expire, with the cause and the fix. */
export async function findStuck(core: Core, policy: Policy, sampled?: Probe): Promise<Stuck[]> {
  const probe = sampled ?? (await core.sweeper(policy).probe());
  const found = [...(probe.stuck ?? [])];
  if (policy.kind === 'partitions') return found;
  if (probe.otherFields) return [...found, noField(policy, probe)];

  const groups = new Map<string, Group>();
  for (const { value, count, atLeast = false, ids } of probe.suspects) {
    const reason = readTime(value, policy);
    if (typeof reason === 'number' || count === 0) continue;
    const fitting = formatThatFits(value);
    const fits =
      fitting !== policy.format && fitting && core.store.dialect.formats.includes(fitting) ? fitting : undefined;
    const group = groups.get(`${reason} ${fits}`) ?? { reason, fits, count: 0, atLeast: false, ids: [] };
    groups.set(`${reason} ${fits}`, group);
    group.count += count;
    group.atLeast ||= atLeast;
    group.ids.push(...ids.slice(0, EXAMPLES - group.ids.length));
  }
  for (const group of groups.values()) {
    const [what, hint] = word(group, `"${policy.field}"`, policy.format);
    const message = `${group.atLeast ? 'At least ' : ''}${counted(group.count)} cannot expire: ${what}.`;
    const attention = !['missing', 'null', 'marker'].includes(group.reason);
    found.push({ ...group, attention, message, hint });
  }
  return found.sort((a, b) => Number(b.attention) - Number(a.attention) || b.count - a.count);
}
