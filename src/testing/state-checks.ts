import assert from 'node:assert/strict';
import type { Check } from './trial.ts';

export const stateChecks: Record<string, Check> = {
  async 'tells the time in whole milliseconds'({ store }) {
    const [first, second] = [await store.now(), await store.now()];
    assert.ok(Number.isInteger(first) && first > Date.UTC(2020, 0) && second >= first);
  },

  async 'swaps state only from the expected text'({ store: { state } }) {
    assert.equal(await state.get('a'), undefined);
    assert.deepEqual(await state.list(''), new Map());
    assert.equal(await state.swap('a', 'other', 'one'), false);
    assert.equal(await state.swap('a', undefined, 'one'), true);
    assert.equal(await state.swap('a', undefined, 'two'), false);
    assert.equal(await state.swap('a', 'ONE', 'two'), false);
    assert.equal(await state.swap('a', 'one', 'two'), true);
    assert.equal(await state.swap('a', 'one', undefined), false);
    assert.equal(await state.get('a'), 'two');
    assert.equal(await state.swap('a', 'two', undefined), true);
    assert.equal(await state.get('a'), undefined);
  },

  async 'lets one of many racers swap'({ store: { state } }) {
    for (const round of [1, 2]) {
      const before = await state.get('race');
      const won = await Promise.all(
        Array.from({ length: 8 }, (_, racer) => state.swap('race', before, `${round}.${racer}`)),
      );
      assert.equal(won.filter(Boolean).length, 1);
      assert.equal(await state.get('race'), `${round}.${won.indexOf(true)}`);
    }
  },

  async 'lists state by prefix, whatever a key holds'({ store: { state } }) {
    const keys = ['p:a/b.c', 'p:$#[]', 'p:会话 😀', 'p:%_', 'p:A', 'p:a', 'p:__x__', `p:${'长'.repeat(200)}`];
    for (const key of [...keys, 'p', 'P:a', 'q:a']) assert.equal(await state.swap(key, undefined, `of ${key}`), true);
    assert.deepEqual(await state.list('p:'), new Map(keys.map((key) => [key, `of ${key}`])));
  },
};
