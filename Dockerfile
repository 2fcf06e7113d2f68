FROM node:24.22.3-alpine AS base
WORKDIR /app

FROM base AS build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM base
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
COPY policies policies
RUN ln -s /app/dist/cli/main.js /usr/local/bin/tollcall && install -d -m 700 -o 1000 -g 1000 /data
# The image's `node` user, by number so that an orchestrator can tell that it is not root.
USER 1000:1000
# Beyond loopback the proxy starts only with tenant keys or TOLLCALL_ALLOW_ANONYMOUS.
ENV NODE_ENV=production TOLLCALL_HOST=0.0.0.0 TOLLCALL_ADMIN_HOST=0.0.0.0 TOLLCALL_DATA_DIR=/data
VOLUME /data
EXPOSE 11435 11436
HEALTHCHECK --interval=5s --timeout=3s --start-period=20s CMD wget -q -O /dev/null "http://127.0.0.1:${TOLLCALL_ADMIN_PORT:-11436}/healthz"
ENTRYPOINT ["tollcall"]
CMD ["serve"]
