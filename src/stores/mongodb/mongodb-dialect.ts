import { type Dialect, type FieldPolicy, type Policy, type Refusal, targetOf } from '../../policy/policy.ts';

function refuseCollection(key: string, name: string): Refusal | undefined {
  if (!/[$\0]|^\.|\.$|\.\.|^system\./.test(name)) return undefined;
  return {
    key,
    message: `${JSON.stringify(name)} cannot be the name of a collection of yours in MongoDB.`,
    hint: 'A name holds no "$", no empty part between dots, and does not start with "system.".',
  };
}

function refuseField(key: string, path: string): Refusal | undefined {
  if (path.split('.').every((name) => name !== '' && !name.startsWith('$') && !name.includes('\0'))) return undefined;
  return {
    key,
    message: `MongoDB cannot query or index the field ${JSON.stringify(path)}.`,
    hint: 'No part of a dotted path may be empty or start with "$".',
  };
}

/** To MongoDB, `times.0` is an array's first element and also the field "0" of each of its elements. */
function refuseElement({ arrays, field, format, mode }: FieldPolicy): Refusal | undefined {
  if (arrays || !/\.\d+(\.|$)/.test(field)) return undefined;
  return {
    key: mode,
    message: `"${field}" can lead into an array, where a time as ${format} never expires.`,
    hint: 'Keep the time in a field that has a name.',
  };
}

function refusals(policy: Policy): (Refusal | undefined)[] {
  if (policy.kind === 'partitions') {
    return [
      refuseCollection('partitions', targetOf(policy)),
      policy.since === undefined ? undefined : refuseField('since', policy.since),
      ...policy.indexes.flat().map((field) => refuseField('indexes', field)),
    ];
  }
  return [
    refuseCollection('collection', policy.collection),
    refuseField(policy.mode, policy.field),
    refuseElement(policy),
    ...policy.where.map(({ field }) => refuseField('where', field)),
    policy.cascade === 'subcollections'
      ? { key: 'cascade', message: 'MongoDB has no subcollections.', hint: 'List { collection, foreignKey } pairs.' }
      : undefined,
  ];
}

export const dialect: Dialect = {
  title: 'MongoDB',
  formats: ['date', 'millis', 'seconds', 'iso', 'objectId'],
  arrays: true,
  refuse: (policy) => refusals(policy).find(Boolean),
};
