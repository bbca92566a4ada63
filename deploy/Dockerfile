# Build it in a folder with shelflife.yaml, and a package.json and lock file that depend on shelflife.
FROM node:24-slim
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --omit=dev
COPY shelflife.yaml ./
# /app is not this user's to write, so put an SQLite file or `archive.dir` on a volume.
USER node
EXPOSE 9464
ENTRYPOINT ["node_modules/.bin/shelflife"]
# Beyond loopback the dashboard asks for a token: pass SHELFLIFE_TOKEN.
CMD ["run", "--listen", "0.0.0.0:9464"]
