import { type Dialect, type Policy, type Refusal, targetOf } from '../../policy/policy.ts';

function refuse(policy: Policy): Refusal | undefined {
  const key = policy.kind === 'field' ? 'collection' : 'partitions';
  if (/^sqlite_/i.test(targetOf(policy))) {
    return { key, message: "Names that start with sqlite_ are SQLite's own.", hint: 'Name one of your tables.' };
  }
  if (targetOf(policy).includes('\0')) {
    return { key, message: 'A name in SQLite cannot hold the character NUL.', hint: 'Remove it.' };
  }
  if (policy.kind === 'partitions') return undefined;
  if (policy.native) {
    return {
      key: 'native',
      message: 'SQLite has no TTL of its own.',
      hint: 'Remove `native`. Where no worker can run, use `cleanOnWrite`.',
    };
  }
  if (policy.cascade === 'subcollections') {
    return { key: 'cascade', message: 'SQLite has no subcollections.', hint: 'List { collection, foreignKey } pairs.' };
  }
  const dated = policy.where.find(({ value }) => [value].flat().some((one) => one instanceof Date));
  return (
    dated && {
      key: `where.${dated.field}`,
      message: 'SQLite has no dates to compare with.',
      hint: 'Give the number or the text that the column holds.',
    }
  );
}

export const sqliteDialect: Dialect = {
  title: 'SQLite',
  formats: ['millis', 'seconds', 'iso'],
  textZone: 'UTC',
  refuse,
};
