# docker build -t tallyhouse . && docker run -p 7420:7420 -v tallyhouse:/data -e TALLYHOUSE_ADMIN_TOKEN tallyhouse
# The engine needs glibc, so this is not Alpine.
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run prepare && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# RocksDB links libatomic, and the engine checks a bucket's certificate against the system's.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libatomic1 && rm -rf /var/lib/apt/lists/*
COPY --from=build /app/package.json /app/LICENSE /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY --from=build /app/deploy/health-check.js /app/deploy/
RUN ln -s /app/dist/cli/main.js /usr/local/bin/tallyhouse && install -d -o node -g node -m 700 /data
USER node
# The health check reads the server's address from that file. /dev/shm can be written even in a read-only container.
ENV TALLYHOUSE_DATA=/data TALLYHOUSE_HOST=0.0.0.0 TALLYHOUSE_URL_FILE=/dev/shm/tallyhouse-url
VOLUME /data
EXPOSE 7420
HEALTHCHECK --start-period=60s --timeout=20s CMD ["node", "/app/deploy/health-check.js"]
ENTRYPOINT ["tallyhouse"]
CMD ["serve"]
