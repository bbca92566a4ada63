import type { PolicyForm } from '../policy/form.ts';
import type { Hold } from './report.ts';
import type { MissingIndex } from './sweeper.ts';

export interface Review {
  /** `harmless`: new or edited, and approved by itself as soon as it runs. */
  readonly verdict: 'approved' | 'harmless' | 'held';
  /** The form that was last approved. */
  readonly previous: PolicyForm | undefined;
  readonly index: MissingIndex | undefined;
  readonly hold?: Hold;
}
