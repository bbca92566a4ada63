import assert from 'node:assert/strict';
import { readTime } from '../policy/time-format.ts';
import { type Check, CUTOFF } from './trial.ts';

export const tableChecks: Record<string, Check> = {
  async 'keeps rows under any id, and pages through them'(trial) {
    const table = trial.store.table(trial.policy({ expireAt: 'at' }));
    await table.ensure();
    const ids = ['', ' ', 'a', 'A', '1', '01', '10', 'a/b', 'a%2Fb', '.', '..', '$x#[]', '__id__', '会话😀', 'a\0b'];
    await table.put(ids.map((id) => ({ id, json: JSON.stringify(id), time: trial.at(0) })));
    assert.deepEqual(
      (await table.getMany([...ids, 'absent'])).map((row) => row?.json),
      [...ids.map((id) => JSON.stringify(id)), undefined],
    );
    const paged: string[] = [];
    for (let page = await table.page(undefined, 4); page.length > 0; page = await table.page(paged.at(-1), 4)) {
      paged.push(...page.map(({ id }) => id));
    }
    assert.deepEqual(paged.sort(), [...ids].sort());
  },

  async 'swaps a row for one racer, and only as it was read'(trial) {
    for (const format of trial.formats) {
      const policy = trial.policy({ expireAt: 'at', format });
      const table = trial.store.table(policy);
      await table.ensure();
      const rows = [0, 1, 2, 3].map((n) => ({ id: 'k', json: `${n}`, time: trial.at(0, format) }));
      assert.equal((await Promise.all(rows.map((row) => table.swap('k', undefined, row)))).filter(Boolean).length, 1);

      const stale = await table.get('k');
      assert.equal(readTime(stale?.time, policy), CUTOFF);
      assert.ok(stale && (await table.swap('k', stale, { ...stale, time: undefined })));
      assert.equal(await table.swap('k', stale, undefined), false);
      const fresh = await table.get('k');
      assert.equal(fresh?.time ?? undefined, undefined);
      assert.equal((await Promise.all(rows.map(() => table.swap('k', fresh, undefined)))).filter(Boolean).length, 1);
      assert.equal(await table.get('k'), undefined);
    }
  },
};
