import type { Dialect, PartitionPolicy, Policy, Refusal } from '../../policy/policy.ts';
import { isKey, isPattern, isWildcard, OWN, segmentsOf } from './rtdb-keys.ts';

const KEY_HINT = 'A key holds none of . # $ / [ ]';

function refuseField(key: string, field: string): Refusal | undefined {
  if (field.split('.').every(isKey)) return undefined;
  return {
    key,
    message: `"${field}" is not a field that the Realtime Database can hold.`,
    hint: `${KEY_HINT}. Write a nested field with dots, as in meta.expiresAt.`,
  };
}

function refusePartitions({ pattern, since }: PartitionPolicy): Refusal | undefined {
  if (pattern.text.split('/').every(isKey)) return since === undefined ? undefined : refuseField('since', since);
  return {
    key: 'partitions',
    message: `"${pattern.text}" is not a path of plain keys.`,
    hint: `${KEY_HINT}. Write it like "logs/{yyyy}/{MM}/{dd}".`,
  };
}

function refuse(policy: Policy): Refusal | undefined {
  if (policy.kind === 'partitions') return refusePartitions(policy);
  const segments = segmentsOf(policy.collection);
  const [first = OWN] = segments;
  if (!isPattern(segments)) {
    return {
      key: 'collection',
      message: `"${policy.collection}" is not a path.`,
      hint: `${KEY_HINT}. A wildcard is a whole segment, as in messages/$room.`,
    };
  }
  if (first === OWN || isWildcard(first)) {
    return {
      key: 'collection',
      message: `"${policy.collection}" would take in the whole database, with shelflife's own data.`,
      hint: 'Start the path with the name of a node, as in messages/$room.',
    };
  }
  if (policy.cascade === 'subcollections') {
    return {
      key: 'cascade',
      message: 'The Realtime Database has no subcollections.',
      hint: 'Remove `cascade`: all that is below a record goes with it.',
    };
  }
  const dated = policy.where.find(({ value }) => [value].flat().some((one) => one instanceof Date));
  if (dated) {
    return {
      key: `where.${dated.field}`,
      message: 'The Realtime Database has no dates, so this would never match.',
      hint: 'Compare with the number or the text that the field holds.',
    };
  }
  return [
    policy.format === 'pushId' ? undefined : refuseField(policy.mode, policy.field),
    ...policy.where.map(({ field }) => refuseField('where', field)),
  ].find(Boolean);
}

export const dialect: Dialect = {
  title: 'The Realtime Database',
  formats: ['millis', 'seconds', 'iso', 'pushId'],
  refuse,
};
