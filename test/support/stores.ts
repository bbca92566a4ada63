import type { Fixture } from '../../src/testing/fixture.ts';

export interface TestFixture extends Fixture {
  /** The config's `store`, and the environment, with which another process reaches this database. */
  url: string;
  env: Record<string, string>;
  /** The driver's own handle on the database. */
  client: unknown;
}

export interface Harness {
  name: string;
  open(): Promise<TestFixture>;
}

/** One harness a store, for `describe.each(stores)('$name', …)`. */
export const stores: Harness[] = Object.values(import.meta.glob('./*-harness.ts', { eager: true, import: 'harness' }));
