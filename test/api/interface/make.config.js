export default {
  test: { include: ['test/api/interface/make-fixture.ts'], testTimeout: 120_000, hookTimeout: 60_000 },
};
