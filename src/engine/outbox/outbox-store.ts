export type OutboxStore = object;
