/** Follows a list that comes a page at a time to its end. */
export async function* fetchPages<Item>(
  pageAfter: (last: Item | undefined) => Promise<Item[]>,
): AsyncGenerator<Item[]> {
  for (let page = await pageAfter(undefined); page.length > 0; page = await pageAfter(page.at(-1)))
    yield page;
}

export async function collectPages<Item>(pages: AsyncIterable<Item[]>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const page of pages) all.push(...page);
  return all;
}
