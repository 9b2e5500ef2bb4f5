/** Long enough for the several plans of one run, short enough for a process that keeps running. */
const KEPT_MS = 600_000;

/** Shares each answer among all who ask the same question. A failure or an empty list is not kept. */
export class ReadCache {
  readonly #answers = new Map<string, { askedAt: number; answer: Promise<unknown> }>();

  get<T>(key: string, read: () => Promise<T>): Promise<T> {
    const known = this.#answers.get(key);
    if (known && Date.now() - known.askedAt < KEPT_MS) return known.answer as Promise<T>;
    const answer = read();
    this.#answers.set(key, { askedAt: Date.now(), answer });
    const forget = () => this.forget(key);
    answer.then((value) => Array.isArray(value) && value.length === 0 && forget(), forget);
    return answer;
  }

  forget(key: string): boolean {
    return this.#answers.delete(key);
  }
}
