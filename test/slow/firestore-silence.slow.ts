import { expect, test } from 'vitest';
import { open } from '../firestore/support.ts';
import { command, project } from '../support/command.ts';

test.each(['BatchGetDocuments', 'Commit', 'BatchWrite'])('a sweep ends when %s is never answered', async (method) => {
  const { url, env, put, database, ids } = await open();
  await put('codes', { old: { at: new Date(0) } });
  database.intercept(method, () => new Promise(() => {}), { times: Infinity });
  const cwd = project({ store: url, policies: { codes: { expireAt: 'at' } } });
  const { code, stdout, stderr } = await command(['sweep'], { cwd, env });
  expect([code, await ids()]).toEqual([1, ['old']]);
  expect(stdout + stderr).toMatch(/cannot be reached/);
});
