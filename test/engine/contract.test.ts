import { describe, it } from 'vitest';
import { storeContract } from '../../src/testing/index.ts';
import { stores } from '../support/stores.ts';

describe.each(stores)('$name', ({ open }) => storeContract(it, open));
