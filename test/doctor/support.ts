import { onTestFinished } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { DAY, HOUR, MINUTE } from '../../src/policy/duration.ts';
import { writeTime } from '../../src/policy/time-format.ts';
import { tempDir } from '../support/command.ts';
import { stores } from '../support/stores.ts';

export { DAY, HOUR, MINUTE };
export const ago = (ms) => new Date(Date.now() - ms);
export const ahead = (ms) => ago(-ms);
export const times = (count, make) => Array.from({ length: count }, (_, place) => make(place));
/** Records `r0`, `r1` and so on. */
export const many = (count, make, prefix = 'r') => Object.fromEntries(times(count, (n) => [prefix + n, make(n)]));

/** A fresh database for one test. `shelf(policies)` puts policies on it, with `dir` as the project's folder. */
export async function open(source) {
  const harness = typeof source === 'string' ? stores.find(({ name }) => name === source) : source;
  const fixture = await harness.open();
  onTestFinished(() => fixture.close());
  const dir = tempDir();
  const format = fixture.store.dialect.formats[0];
  return {
    ...fixture,
    dir,
    format,
    /** A time in the store's default format. */
    at: (date) => writeTime(Number(date), format),
    shelf(policies = {}, options = {}) {
      const shelf = shelflife({
        store: { ...fixture.store, close: async () => {} },
        policies,
        baseDir: dir,
        ...options,
      });
      shelf.on('failure', () => undefined);
      onTestFinished(() => shelf.close());
      return shelf;
    },
  };
}

/** The findings, without the one about the shared server's TTL monitor, which is off so that tests see every record. */
export async function findings(shelf, code = undefined) {
  const all = (await shelf.doctor()).findings.filter((one) => one.code !== 'monitor-off');
  return code ? all.filter((one) => one.code === code) : all;
}

export const descriptions = (changes) => changes.map(({ description }) => description).join('\n');
