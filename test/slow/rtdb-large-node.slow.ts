import { expect, it } from 'vitest';
import { HOUR, many, setting } from '../rtdb/setting.ts';
import { command, project } from '../support/command.ts';

it('sweeps 100,000 children that refuse every query, in a small heap', async () => {
  const policies = { logs: { expireAt: 'at' } };
  const record = (n) => ({ at: Date.now() + (n % 100 ? HOUR : -HOUR), text: 'x'.repeat(2000) });
  const { db, url, env, keys } = await setting(policies, { data: { logs: many(100_000, 'r', record) }, clock: false });
  db.limits.children = 70_000;
  const { code, stdout } = await command(['sweep', '--yes', '--json'], {
    cwd: project({ store: url, policies }),
    env: { ...env, NODE_OPTIONS: '--max-old-space-size=96' },
  });
  expect([code, JSON.parse(stdout).removed]).toEqual([0, 1000]);
  expect(keys('logs')).toHaveLength(99_000);
}, 300_000);
