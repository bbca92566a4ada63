import type { Fixture } from './fixture.ts';
import { stateChecks } from './state-checks.ts';
import { sweeperChecks } from './sweeper-checks.ts';
import { tableChecks } from './table-checks.ts';
import { type Check, Trial } from './trial.ts';

/** `it` or `test` of Vitest, Jest, Mocha or node:test. */
export type TestRunner = (name: string, test: () => Promise<void>) => unknown;

/**
 * Declares the tests that every store must pass. Each runs on a fresh database from `open`.
 *
 * @example describe('my store', () => storeContract(it, openFixture));
 */
export function storeContract(it: TestRunner, open: () => Promise<Fixture>): void {
  const checks: Record<string, Check> = { ...stateChecks, ...sweeperChecks, ...tableChecks };
  for (const [name, check] of Object.entries(checks)) {
    it(name, async () => {
      const fixture = await open();
      try {
        await check(new Trial(fixture));
      } finally {
        await fixture.close();
      }
    });
  }
}
