#!/bin/sh
echo built
exec sleep 60
