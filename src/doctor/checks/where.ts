import type { Core } from '../../engine/core.ts';
import type { Doubt } from '../../engine/report.ts';
import { valueAt } from '../../policy/field-path.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { nearest } from '../../policy/suggest.ts';
import { type Condition, matchesWhere, type Scalar } from '../../policy/where.ts';
import type { Finding } from '../finding.ts';
import type { Inspector, Sample, StoredRecord } from '../inspector.ts';
import { matches } from '../matches.ts';
import { leavesOf } from '../time-fields.ts';
import { tally } from './rule.ts';

/** A way in which a condition may have been meant, other than it is written. */
interface Slip {
  /** Whether the record would match then. Undefined where that makes no difference. */
  meant(record: StoredRecord): boolean | undefined | Promise<boolean>;
  words(record: StoredRecord): { what: string; fix: string };
}

interface Mismatch {
  readonly finding: Finding;
  /** The records are deleted by it, and not only kept. */
  readonly loses: boolean;
}

/** Gives the store's own test of one condition. */
type TestOf = (condition: Condition) => (record: StoredRecord) => Promise<boolean>;

const TRUTHS = new Map([
  ...['true', 't', 'yes', 'y', '1'].map((text) => [text, true] as const),
  ...['false', 'f', 'no', 'n', '0'].map((text) => [text, false] as const),
]);
const folded = (value: unknown): string => String(value).trim().toLowerCase();
const isId = (value: unknown): boolean => typeof value === 'object' && value !== null && 'toHexString' in value;

/** Whether a person would take the two for the same: 1 and true, 7 and "7", "Debug" and "debug", an id and its text. */
function looksLike(stored: unknown, listed: Scalar): boolean {
  if (listed === null || stored === undefined || (typeof stored === 'object' && !isId(stored))) return false;
  if (typeof listed === 'boolean') return TRUTHS.get(folded(stored)) === listed;
  return typeof stored === 'boolean' ? TRUTHS.get(folded(listed)) === stored : folded(stored) === folded(listed);
}

function otherType({ field, operator, value }: Condition): Slip | undefined {
  if (operator !== '$eq' && operator !== '$in' && operator !== '$ne' && operator !== '$nin') return undefined;
  const listed: Scalar[] = [value].flat();
  const twinIn = ({ data }: StoredRecord): unknown =>
    [valueAt(data, field)].flat().find((stored) => listed.some((one) => looksLike(stored, one)));
  return {
    meant: (record) => (twinIn(record) === undefined ? undefined : operator === '$eq' || operator === '$in'),
    words(record) {
      const twin = twinIn(record);
      const wanted = JSON.stringify(listed.find((one) => looksLike(twin, one)));
      const held = isId(twin) ? 'an id' : typeof twin === 'string' ? JSON.stringify(twin) : String(twin);
      return {
        what: `${field} is ${held}, which is not the ${wanted} of \`where\``,
        fix: isId(twin)
          ? '`where` cannot name an id. Give these records a field with a plain value, and test that.'
          : 'Type and letter case count. List each spelling, with `$in` or `$nin`.',
      };
    },
  };
}

function otherName(condition: Condition, records: readonly StoredRecord[], testOf: TestOf): Slip | undefined {
  const { field } = condition;
  if (records.some(({ data }) => valueAt(data, field) !== undefined)) return undefined;
  const names = new Set(records.flatMap(({ data }) => [...leavesOf(data)].map(([name]) => name)));
  // Short words lie close together, and `sold` is no misspelling of `hold`.
  const other = nearest(
    field,
    [...names].filter((name) => folded(name)[0] === folded(field)[0]),
  );
  if (other === undefined) return undefined;
  return {
    meant: testOf({ ...condition, field: other }),
    words: () => ({ what: `there is "${other}", but \`where\` tests "${field}"`, fix: `Did you mean "${other}"?` }),
  };
}

async function findMismatches(inspector: Inspector, policy: FieldPolicy, sample: Sample): Promise<Mismatch[]> {
  const testOf: TestOf = (condition) => {
    const alone = { ...policy, where: [condition] };
    return (record) => matches(inspector, alone, record);
  };
  const found: Mismatch[] = [];
  for (const condition of policy.where) {
    const slip = otherName(condition, sample.records, testOf) ?? otherType(condition);
    if (!slip) continue;
    const test = testOf(condition);
    const [lost, kept]: [StoredRecord[], StoredRecord[]] = [[], []];
    for (const record of sample.records) {
      const meant = await slip.meant(record);
      if (meant === false && (await matches(inspector, policy, record))) lost.push(record);
      if (meant === true && !(await test(record))) kept.push(record);
    }
    const hits = lost.length > 0 ? lost : kept;
    if (!hits[0]) continue;
    const { text, figures } = tally(hits, sample);
    const { what, fix } = slip.words(hits[0]);
    const message = `In ${text}, ${what}, so the policy "${policy.name}" ${hits === lost ? 'does not spare' : 'never expires'} them.`;
    const about = { collection: policy.collection, policy: policy.name };
    const finding: Finding = { code: 'where-mismatch', severity: 'warning', ...about, message, fix, ...figures };
    found.push({ finding, loses: hits === lost });
  }
  return found;
}

const sampleFor = (inspector: Inspector, { collection, where }: FieldPolicy): Promise<Sample> =>
  inspector.sample(
    collection,
    where.map(({ field }) => field),
  );

/** Records that a condition seems meant to spare, or to pick, and does not. */
export async function checkWhere(inspector: Inspector, policy: FieldPolicy, sample?: Sample): Promise<Finding[]> {
  const found = await findMismatches(inspector, policy, sample ?? (await sampleFor(inspector, policy)));
  return found.map(({ finding }) => finding);
}

/** A slip in any other condition makes it match nothing, which loses nothing. */
const matchesByDefault = (condition: Condition): boolean =>
  condition.operator === '$nin' || matchesWhere([condition], {});

/** For the brake: the first sign that the policy would delete records that its `where` is meant to spare. */
export async function doubtWhere(core: Core, policy: FieldPolicy): Promise<Doubt | undefined> {
  if (!policy.where.some(matchesByDefault)) return undefined;
  const inspector = await core.store.inspector();
  const found = await findMismatches(inspector, policy, await sampleFor(inspector, policy));
  const finding = found.find(({ loses }) => loses)?.finding;
  return finding && { message: finding.message, hint: finding.fix };
}
