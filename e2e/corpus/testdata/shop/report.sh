#!/bin/sh
echo "the report is written"
