# Targets for the Spark extension. Included by the Makefile at the root.

SPARK_LINES := 3.5 4.1
SPARK_MVN = cd spark && mvn -B -q

.PHONY: spark-jars spark-lint spark-format spark-test
.PHONY: $(SPARK_LINES:%=spark-jar-%) $(SPARK_LINES:%=spark-test-%)

spark-jars: $(SPARK_LINES:%=spark-jar-%)

$(SPARK_LINES:%=spark-jar-%): spark-jar-%:
	$(SPARK_MVN) -Pspark-$* -Dmaven.test.skip -DskipTests package
	mkdir -p dist
	cp spark/target/spark-$*/precast-spark-$*.jar dist/

# The compiler's own lint is fatal in every build.
spark-lint:
	$(SPARK_MVN) spotless:check
	$(SPARK_MVN) -Pspark-3.5 test-compile
	$(SPARK_MVN) -Pspark-4.1 test-compile

spark-format:
	$(SPARK_MVN) spotless:apply

spark-test: $(SPARK_LINES:%=spark-test-%)

# SUITES=SyncSuite runs only the suites whose names end in that.
$(SPARK_LINES:%=spark-test-%): spark-test-%:
	$(SPARK_MVN) -Pspark-$* $(if $(SUITES),-Dsuffixes='.*$(SUITES)') test
