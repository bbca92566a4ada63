import { Decimal128, Long } from 'mongodb';
import { expect, test } from 'vitest';
import { matchesWhere, OPERATORS } from '../../src/policy/where.ts';
import { harness } from '../support/mongodb-harness.ts';
import { arena } from '../support/shelves.ts';

const DATE = new Date(5e11);
const scalars = [null, true, false, 0, 1, 1.5, '', 'a', 'B', '1', '😀', DATE];
const numbers = [Number.NaN, new Decimal128('0.00'), Long.fromString('9007199254740993')];
const leaves = [...scalars, ...numbers, {}, [], [null], [true], [1, 'a'], [0, 2], [[true]], [[]], [{}]];
const places = (b) => [b, { b }, [{ b }], [{ b }, {}], [{ b }, { b: false }], [1, { b }], [[{ b }]], { 0: b }];
const records = [{}, ...leaves.flatMap(places).map((a) => ({ a }))].map((record, _id) => ({ _id, ...record }));

function operands(operator) {
  if (operator === '$exists') return [true, false];
  if (operator === '$in' || operator === '$nin') return [[], [null], [true, 'a', DATE]];
  return operator === '$eq' || operator === '$ne' ? scalars : [1, 'a', '\uffff', DATE];
}

// On Firestore and the Realtime Database, matchesWhere alone decides what is spared.
test.each(['a', 'a.b', 'a.0', 'a.0.b', 'a.length', 'constructor'])(
  'every condition on %s matches in memory what it matches on the server',
  async (field) => {
    const collection = (await arena(harness)).client.collection('records');
    await collection.insertMany(records);
    for (const operator of OPERATORS) {
      for (const value of operands(operator)) {
        const matched = new Set(await collection.distinct('_id', { [field]: { [operator]: value } }));
        const wrong = records.filter((one) => matchesWhere([{ field, operator, value }], one) !== matched.has(one._id));
        expect(wrong, `${operator} ${JSON.stringify(value)}`).toEqual([]);
      }
    }
  },
);
