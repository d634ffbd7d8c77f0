apiVersion: v2
name: shop
description: A web server with one page, for docs/getting-started.md
version: 1.0.0
