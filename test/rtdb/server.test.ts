import fc from 'fast-check';
import { deleteApp, initializeApp } from 'firebase-admin/app';
import { getDatabase } from 'firebase-admin/database';
import { expect, it, onTestFinished } from 'vitest';
import { childrenOf } from '../../src/stores/rtdb/rtdb-values.ts';
import { setting } from './setting.ts';

const key = fc.constantFrom('-1', '2', '10', '010', '2147483648', 'B', 'a', 'b', '-Nx');
const bound = fc.constantFrom(null, false, true, -1, 0, 2.5, '', '10', 'a');
const record = fc.record({ f: fc.oneof(bound, fc.constant({ x: 1 })), other: fc.constant(1) });

// A client that holds a whole node answers queries on it by itself, which makes the SDK an independent judge.
it('orders and bounds a query as the SDK does', async () => {
  const { client, server } = await setting({ node: { expireAt: 'f' } });
  const app = initializeApp({ databaseURL: server.url }, 'judge');
  onTestFinished(() => deleteApp(app));
  const judge = getDatabase(app).ref('node');
  judge.on('value', () => undefined);
  const end = (...names) => fc.tuple(fc.constantFrom(...names), bound, fc.option(key, { nil: undefined }));
  const limit = fc.tuple(fc.constantFrom('limitToFirst', 'limitToLast'), fc.integer({ min: 1, max: 9 }));

  await fc.assert(
    fc.asyncProperty(
      fc.dictionary(key, record, { size: 'medium' }),
      end('startAt', 'startAfter'),
      end('endAt', 'endBefore'),
      limit,
      async (data, ...steps) => {
        await judge.set(structuredClone(data));
        const keysFrom = async (node) => {
          const query = steps.reduce((sofar, [name, ...args]) => sofar[name](...args), node.orderByChild('f'));
          return childrenOf(await query.get()).map((child) => child.key);
        };
        expect(await keysFrom(client.ref('node'))).toEqual(await keysFrom(judge));
      },
    ),
    { seed: 1, numRuns: 200 },
  );
});

it('answers "unimplemented" to what it does not model', async () => {
  const { server } = await setting({ node: { expireAt: 'f' } });
  const response = await fetch(server.url.replace('/?', '/node.json?download=x&'));
  expect([response.status, (await response.json()).error]).toEqual([501, expect.stringContaining('unimplemented')]);
});
