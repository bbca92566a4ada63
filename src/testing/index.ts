export type { Fields, Fixture } from './fixture.ts';
export { type ManualClock, manualClock } from './manual-clock.ts';
export { storeContract, type TestRunner } from './store-contract.ts';
