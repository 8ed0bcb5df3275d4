package kafkatest

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"
)

// The versions of the programs that read Kafka without a consumer group.
const (
	MirrorVersion = "4.3.2"
	SparkVersion  = "4.3.0"
)

// MirrorJars returns the directory, in the user's cache, that has MirrorMaker 2 and Connect.
func MirrorJars() (string, error) {
	return mavenJars("mirror-"+MirrorVersion, []string{"org.apache.kafka:connect-mirror:" + MirrorVersion, slf4jSimple}, "dependency:copy-dependencies")
}

// SparkKafkaJars returns the directory that has what Spark needs to read Kafka.
func SparkKafkaJars() (string, error) {
	return mavenJars("spark-kafka-"+SparkVersion, []string{"org.apache.spark:spark-sql-kafka-0-10_2.13:" + SparkVersion}, "dependency:copy-dependencies",
		"-DincludeArtifactIds=spark-sql-kafka-0-10_2.13,spark-token-provider-kafka-0-10_2.13,kafka-clients,commons-pool2")
}

// PySpark returns the directory to put on PYTHONPATH.
func PySpark() (string, error) {
	return cached("pyspark-"+SparkVersion, func(work, packages string) error {
		ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
		defer cancel()
		venv := filepath.Join(work, "venv")
		for _, words := range [][]string{
			{"python3", "-m", "venv", venv},
			{filepath.Join(venv, "bin", "pip"), "install", "--quiet", "--target", packages, "pyspark==" + SparkVersion},
		} {
			command := exec.CommandContext(ctx, words[0], words[1:]...)
			var output bytes.Buffer
			command.Stdout, command.Stderr = &output, &output
			if err := run(command); err != nil {
				return fmt.Errorf("fetch pyspark: %w\n%s", err, &output)
			}
		}
		return nil
	})
}
